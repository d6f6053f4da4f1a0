/* A request's way from its first line, through its body, to its route. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/gzip.h"
#include "net/connection.h"

void *jm_exchange_begin(void *context, const char *target, struct MHD_Connection *mhd)
{
    const struct jm_server *server = context;
    struct jm_connection *connection =
        jm_mhd.MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!connection || connection->stage == JM_STAGE_DROPPED)
        return NULL;
    connection->stage = JM_STAGE_HEADERS;
    if (!connection->surplus)
        jm_connection_allow(connection, server->spec.policy->client_timeout_ns);
    /* One that is bad stays empty, and is refused after the headers. */
    jm_target_parse(target ? target : "", &connection->exchange.target);
    return connection;
}

/* Counts the body at its present size. */
static void charge(struct jm_connection *connection)
{
    struct jm_exchange *exchange = &connection->exchange;
    connection->server->counts.body_bytes += exchange->body.size - exchange->charged_bytes;
    exchange->charged_bytes = exchange->body.size;
}

/* The limit that a body of this size would pass, or JM_LIMIT_COUNT. */
static enum jm_limit limit_passed(const struct jm_connection *connection, uint64_t size)
{
    const struct jm_server *server = connection->server;
    size_t others = server->counts.body_bytes - connection->exchange.charged_bytes;
    if (size > server->spec.policy->max_body_size)
        return JM_LIMIT_BODY_SIZE;
    if (size > JM_SMALL_BODY && others > 0 &&
        others + size > server->spec.policy->max_buffered_size)
        return JM_LIMIT_BUFFERED_SIZE;
    return JM_LIMIT_COUNT;
}

static enum MHD_Result send_reply(struct jm_connection *connection)
{
    struct jm_exchange *exchange = &connection->exchange;
    connection->stage = JM_STAGE_SENDING;
    jm_connection_allow(connection, connection->server->spec.policy->client_timeout_ns);
    return exchange->response ? jm_mhd.MHD_queue_response(
                                    connection->mhd, (unsigned)exchange->status, exchange->response)
                              : MHD_NO;
}

static enum MHD_Result take_headers(struct jm_connection *connection, const char *method)
{
    struct jm_exchange *exchange = &connection->exchange;
    struct jm_request *request = &exchange->request;
    const char *length = jm_request_header(request, "Content-Length");
    uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    enum jm_limit limit = limit_passed(connection, size);
    connection->stage = JM_STAGE_BODY;
    if (connection->surplus)
        jm_reply_past_limit(connection, JM_LIMIT_CONNECTIONS);
    else
        jm_admit(connection, method);
    if (!exchange->status && limit != JM_LIMIT_COUNT)
        jm_reply_past_limit(connection, limit);
    if (!exchange->status)
        return MHD_YES;
    /* A reply before the body ends the connection, so a small body is read and thrown away. */
    if (!connection->surplus && size <= JM_SMALL_BODY && !jm_request_header(request, "Expect") &&
        !jm_request_header(request, "Transfer-Encoding"))
        return MHD_YES;
    connection->body_unread = true;
    return send_reply(connection);
}

static enum MHD_Result take_bytes(struct jm_connection *connection, const char *bytes, size_t size)
{
    struct jm_exchange *exchange = &connection->exchange;
    connection->server->counts.received_bytes += size;
    if (exchange->status)
        return MHD_YES;
    enum jm_limit limit = limit_passed(connection, exchange->body.size + size);
    if (limit != JM_LIMIT_COUNT) {
        jm_interrupt_past_limit(connection, limit);
        connection->body_unread = true;
        return MHD_NO;
    }
    jm_buffer_append(&exchange->body, bytes, size);
    charge(connection);
    jm_connection_progress(connection, size);
    return MHD_YES;
}

static void unzip_body(struct jm_connection *connection)
{
    struct jm_exchange *exchange = &connection->exchange;
    struct jm_buffer zipped = exchange->body;
    struct jm_error err;
    exchange->body = (struct jm_buffer){0};
    int rc = jm_gunzip(jm_buffer_text(&zipped), zipped.size,
                       connection->server->spec.policy->max_body_size, &exchange->body, &err);
    jm_buffer_free(&zipped);
    enum jm_limit limit = limit_passed(connection, exchange->body.size);
    if (limit != JM_LIMIT_COUNT)
        jm_reply_past_limit(connection, limit);
    else if (rc < 0)
        jm_reply_error(&exchange->request, rc == -ENOMEM ? 500 : 400, "the body: %s", err.message);
    if (exchange->status)
        jm_buffer_free(&exchange->body);
    charge(connection);
}

static void call_route(struct jm_connection *connection)
{
    struct jm_exchange *exchange = &connection->exchange;
    struct jm_request *request = &exchange->request;
    const char *encoding = jm_request_header(request, "Content-Encoding");
    if (exchange->body.failed)
        jm_reply_error(request, 500, "no memory for the body");
    else if (encoding && (strcasecmp(encoding, "gzip") == 0 || strcasecmp(encoding, "x-gzip") == 0))
        unzip_body(connection);
    if (exchange->status)
        return;
    request->body = jm_buffer_text(&exchange->body);
    request->body_size = exchange->body.size;
    connection->stage = JM_STAGE_ROUTE;
    request->route->handle(request);
}

enum MHD_Result jm_exchange_advance(void *context, struct MHD_Connection *mhd, const char *path,
                                    const char *method, const char *version, const char *bytes,
                                    size_t *size, void **state)
{
    (void)path, (void)version;
    struct jm_server *server = context;
    struct jm_connection *connection = *state;
    if (!connection || connection->stage == JM_STAGE_DROPPED ||
        (server->stopping && !connection->exchange.status))
        return MHD_NO;
    if (connection->stage == JM_STAGE_HEADERS)
        return take_headers(connection, method);
    if (*size > 0) {
        size_t taken = *size;
        *size = 0;
        return take_bytes(connection, bytes, taken);
    }
    if (!connection->exchange.status)
        call_route(connection);
    if (connection->exchange.status)
        return send_reply(connection);
    connection->stage = JM_STAGE_SUSPENDED;
    connection->deadline_ns = JM_NEVER;
    server->suspended++;
    jm_mhd.MHD_suspend_connection(mhd);
    return MHD_YES;
}

void jm_exchange_end(void *context, struct MHD_Connection *mhd, void **state,
                     enum MHD_RequestTerminationCode why)
{
    (void)mhd, (void)why;
    struct jm_server *server = context;
    struct jm_connection *connection = *state;
    if (!connection)
        return;
    struct jm_exchange *exchange = &connection->exchange;
    server->counts.body_bytes -= exchange->charged_bytes;
    if (exchange->response && exchange->response != server->empty_response)
        jm_mhd.MHD_destroy_response(exchange->response);
    jm_target_free(&exchange->target);
    jm_buffer_free(&exchange->body);
    jm_buffer_free(&exchange->headers);
    *exchange = (struct jm_exchange){0};
    *state = NULL;
    connection->used = true;
    if (connection->stage == JM_STAGE_DROPPED)
        return;
    connection->stage = JM_STAGE_WAITING;
    connection->idle_ns = server->now_ns;
    TAILQ_REMOVE(&server->connections, connection, link);
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    jm_connection_allow(connection, server->spec.policy->idle_timeout_ns);
}
