/* Making a reply. A large one is handed over in pieces, which shows whether the client reads it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "formats/gzip.h"
#include "formats/json.h"
#include "net/connection.h"

enum {
    WORTH_ZIPPING = 1024,
    PIECE_SIZE = 128 << 10,
};

#define JSON_TYPE "application/json"

struct stream {
    struct jm_connection *connection;
    struct jm_server *server;
    struct jm_buffer body;
    struct jm_zipper *zipper;
};

static ssize_t read_stream(void *context, uint64_t offset, char *to, size_t room)
{
    struct stream *stream = context;
    size_t size;
    if (!stream->zipper) {
        size = MIN(room, stream->body.size - offset);
        memcpy(to, stream->body.data + offset, size);
    } else if (jm_zipper_done(stream->zipper)) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    } else {
        size = jm_zipper_read(stream->zipper, to, room);
    }
    if (stream->connection->stage == JM_STAGE_SENDING)
        jm_connection_progress(stream->connection, size);
    return (ssize_t)size;
}

static void free_stream(void *context)
{
    struct stream *stream = context;
    stream->server->counts.reply_bytes -= stream->body.size;
    jm_zipper_destroy(stream->zipper);
    jm_buffer_free(&stream->body);
    free(stream);
}

static struct MHD_Response *stream_body(struct jm_connection *connection, struct jm_buffer *body,
                                        bool zip)
{
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){connection, connection->server, *body, NULL};
    *body = (struct jm_buffer){0};
    stream->server->counts.reply_bytes += stream->body.size;
    struct MHD_Response *response = NULL;
    if (!zip || (stream->zipper = jm_zipper_create(stream->body.data, stream->body.size)))
        response = jm_mhd.MHD_create_response_from_callback(
            zip ? MHD_SIZE_UNKNOWN : stream->body.size, MIN(PIECE_SIZE, stream->body.size),
            read_stream, stream, free_stream);
    if (!response)
        free_stream(stream);
    return response;
}

bool jm_request_accepts_gzip(const struct jm_request *request)
{
    const char *header = jm_request_header(request, "Accept-Encoding");
    const char *gzip = header ? strcasestr(header, "gzip") : NULL;
    if (!gzip)
        return false;
    const char *weight = memchr(gzip, '=', strcspn(gzip, ","));
    return !weight || strtod(weight + 1, NULL) > 0;
}

static struct MHD_Response *make_response(struct jm_connection *connection, const char *type,
                                          struct jm_buffer *body)
{
    struct jm_request *request = &connection->exchange.request;
    const struct jm_buffer *headers = &connection->exchange.headers;
    if (!type && body->size == 0 && headers->size == 0)
        return connection->server->empty_response;
    /* A scraper is zipped for whatever the size, as other exporters do. */
    bool negotiated =
        body->size >= WORTH_ZIPPING || (body->size > 0 && connection->exchange.status == 200 &&
                                        request->route->access == JM_ACCESS_METRICS);
    bool zip = negotiated && !connection->exchange.zipped && jm_request_accepts_gzip(request);
    if (type) {
        jm_reply_header(request, "Content-Type", type);
        jm_reply_header(request, "X-Content-Type-Options", "nosniff");
    }
    if (negotiated)
        jm_reply_header(request, "Vary", "Accept-Encoding");
    if (zip || connection->exchange.zipped)
        jm_reply_header(request, "Content-Encoding", "gzip");
    if (headers->failed)
        return NULL;
    struct MHD_Response *response =
        zip || body->size > JM_SMALL_BODY
            ? stream_body(connection, body, zip)
            : jm_mhd.MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_COPY);
    for (size_t at = 0; response && at < headers->size;) {
        const char *name = headers->data + at, *value = name + strlen(name) + 1;
        /* It refuses a value with a line break. */
        jm_mhd.MHD_add_response_header(response, name, value);
        at = (size_t)(value - headers->data) + strlen(value) + 1;
    }
    return response;
}

void jm_reply_header(struct jm_request *request, const char *name, const char *value)
{
    struct jm_buffer *headers = &jm_connection_of(request)->exchange.headers;
    jm_buffer_append(headers, name, strlen(name) + 1);
    jm_buffer_append(headers, value, strlen(value) + 1);
}

static void finish(struct jm_connection *connection, int status, const char *type,
                   struct jm_buffer *body)
{
    connection->exchange.status = status;
    connection->exchange.response = body->failed ? NULL : make_response(connection, type, body);
    jm_buffer_free(body);
    connection->server->counts.replies[status % JM_STATUS_COUNT]++;
    if (connection->stage == JM_STAGE_SUSPENDED)
        jm_server_resume(connection);
}

static void add_error(struct jm_buffer *out, const char *message)
{
    struct json_object *value = json_object_new_object();
    jm_json_put_text(value, "error", message);
    jm_json_write(value, out);
    json_object_put(value);
}

static void finish_with_error(struct jm_connection *connection, int status, const char *message)
{
    struct jm_buffer body = {0};
    add_error(&body, message);
    finish(connection, status, JSON_TYPE, &body);
}

const char *jm_limit_name(enum jm_limit limit)
{
    static const char *const names[JM_LIMIT_COUNT] = {
        [JM_LIMIT_BODY_SIZE] = "max-body-size",     [JM_LIMIT_BUFFERED_SIZE] = "max-buffered-size",
        [JM_LIMIT_CONNECTIONS] = "max-connections", [JM_LIMIT_CLIENT_TIMEOUT] = "client-timeout",
        [JM_LIMIT_JSON_DEPTH] = "max-json-depth",
    };
    return names[limit];
}

/* Counts the refusal, words it and returns its status. */
static int refuse(struct jm_server *server, enum jm_limit limit, struct jm_error *why)
{
    const struct jm_server_policy *policy = server->spec.policy;
    const char *name = jm_limit_name(limit);
    server->counts.refused[limit]++;
    if (limit == JM_LIMIT_BODY_SIZE)
        return jm_fail(why, 413, "the body, unzipped, is larger than the limit %s (%zu bytes)",
                       name, policy->max_body_size);
    if (limit == JM_LIMIT_BUFFERED_SIZE)
        return jm_fail(why, 429, "other large transfers fill the limit %s (%zu bytes); try again",
                       name, policy->max_buffered_size);
    if (limit == JM_LIMIT_CONNECTIONS)
        return jm_fail(why, 429, "the limit %s (%zu) is reached; try again", name,
                       server->spec.max_connections);
    return jm_fail(why, 429, "the request came more slowly than the limit %s (%g s) allows", name,
                   (double)policy->client_timeout_ns / JM_NS_PER_SECOND);
}

void jm_reply_past_limit(struct jm_connection *connection, enum jm_limit limit)
{
    struct jm_error why;
    int status = refuse(connection->server, limit, &why);
    if (status == 429)
        jm_reply_header(&connection->exchange.request, "Retry-After", "1");
    finish_with_error(connection, status, why.message);
}

void jm_interrupt_past_limit(struct jm_connection *connection, enum jm_limit limit)
{
    struct jm_error why;
    int status = refuse(connection->server, limit, &why);
    struct jm_buffer body = {0}, reply = {0};
    add_error(&body, why.message);
    jm_buffer_printf(&reply,
                     "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: " JSON_TYPE
                     "\r\nContent-Length: %zu\r\n\r\n%s",
                     status, status == 413 ? "Content Too Large" : "Too Many Requests", body.size,
                     jm_buffer_text(&body));
    jm_mhd_send(connection->mhd, jm_buffer_text(&reply), reply.size);
    connection->server->counts.replies[status]++;
    jm_buffer_free(&body);
    jm_buffer_free(&reply);
}

void jm_reply(struct jm_request *request, int status, const char *type, struct jm_buffer *body)
{
    struct jm_connection *connection = jm_connection_of(request);
    const struct jm_server *server = connection->server;
    struct jm_buffer none = {0};
    if (!body)
        body = &none;
    size_t held = server->counts.reply_bytes;
    bool too_much = body->size > JM_SMALL_BODY && held > 0 &&
                    held + body->size > server->spec.policy->max_buffered_size;
    if (!body->failed && !too_much) {
        finish(connection, status, type, body);
        return;
    }
    jm_buffer_free(body);
    jm_buffer_free(&connection->exchange.headers);
    connection->exchange.zipped = false;
    if (too_much)
        jm_reply_past_limit(connection, JM_LIMIT_BUFFERED_SIZE);
    else
        finish_with_error(connection, 500, "no memory for the reply");
}

void jm_reply_zipped(struct jm_request *request, int status, const char *type,
                     struct jm_buffer *body)
{
    jm_connection_of(request)->exchange.zipped = true;
    jm_reply(request, status, type, body);
}

void jm_reply_text(struct jm_request *request, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    struct jm_buffer body = {.failed = true};
    if (length >= 0)
        body = (struct jm_buffer){text, (size_t)length, (size_t)length + 1, false};
    jm_reply(request, status, "text/plain; charset=utf-8", &body);
}

void jm_reply_error(struct jm_request *request, int status, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    finish_with_error(jm_connection_of(request), status, message);
}

void jm_reply_json(struct jm_request *request, int status, struct json_object *value)
{
    struct jm_buffer body = {0};
    jm_json_write(value, &body);
    json_object_put(value);
    jm_reply(request, status, JSON_TYPE, &body);
}
