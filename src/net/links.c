#include "net/links.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/gzip.h"
#include "formats/library.h"
#include "net/tls.h"

/* clang-format off */
#define FUNCTIONS(X)                            \
    X(evhttp_connection_base_bufferevent_new)   \
    X(evhttp_connection_free)                   \
    X(evhttp_connection_set_closecb)            \
    X(evhttp_connection_set_timeout)            \
    X(evhttp_connection_set_max_body_size)      \
    X(evhttp_connection_set_max_headers_size)   \
    X(evhttp_connection_get_bufferevent)        \
    X(evhttp_request_new)                       \
    X(evhttp_request_set_error_cb)              \
    X(evhttp_request_get_output_headers)        \
    X(evhttp_request_get_output_buffer)         \
    X(evhttp_request_get_input_headers)         \
    X(evhttp_request_get_input_buffer)          \
    X(evhttp_request_get_response_code)         \
    X(evhttp_request_set_header_cb)             \
    X(evhttp_request_set_chunked_cb)            \
    X(evbuffer_pullup)                          \
    X(evhttp_request_free)                      \
    X(evhttp_add_header)                        \
    X(evhttp_find_header)                       \
    X(evhttp_make_request)                      \
    X(evbuffer_add)                             \
    X(evbuffer_get_length)                      \
    X(evbuffer_remove)                          \
    X(bufferevent_getfd)                        \
    X(bufferevent_free)                         \
    X(bufferevent_set_max_single_write)
/* clang-format on */
JM_LIBRARY(http, JM_LIBRARY_EVENT_EXTRA, FUNCTIONS)

/* Less than servers commonly wait, so that they seldom close one just as it is used. */
#define IDLE_NS (25 * JM_NS_PER_SECOND)
#define HEADER_BYTES_MAX (256 << 10)
#define WRITE_BYTES_MAX (1 << 20)
#define NO_TIMEOUT_SECONDS 86400 /* The caller keeps the time. */

struct jm_link {
    LIST_ENTRY(jm_link) list;
    struct evhttp_connection *connection;
    struct jm_watch *end; /* Frees it, which the library's own callbacks may not. */
    struct jm_address address;
    bool tls;
    bool closed;
    struct jm_link_user user; /* `done` is NULL while it is not in use. */
    size_t max_bytes;
    int failure; /* An evhttp_request_error, or -1. */
    uint64_t keys_hash;
    char ca_file[];
};

struct jm_links {
    struct jm_loop *loop;
    struct jm_authorities *authorities;
    LIST_HEAD(, jm_link) all;
};

int jm_links_create(struct jm_loop *loop, struct jm_links **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    (*out)->loop = loop;
    return 0;
}

static void free_link(void *context)
{
    struct jm_link *link = context;
    LIST_REMOVE(link, list);
    if (link->connection) {
        http.evhttp_connection_set_closecb(link->connection, NULL, NULL);
        http.evhttp_connection_free(link->connection);
    }
    jm_watch_destroy(link->end);
    free(link);
}

void jm_links_destroy(struct jm_links *links)
{
    if (!links)
        return;
    for (struct jm_link *link = LIST_FIRST(&links->all), *next; link; link = next) {
        next = LIST_NEXT(link, list);
        free_link(link);
    }
    jm_authorities_free(links->authorities);
    free(links);
}

void jm_link_close(struct jm_link *link)
{
    if (!link)
        return;
    link->closed = true;
    link->user.done = NULL;
    jm_timer_set(link->end, 0);
}

static void on_closed(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    struct jm_link *link = context;
    link->closed = true;
    if (!link->user.done)
        jm_link_close(link);
}

struct jm_link *jm_links_find(struct jm_links *links, const struct jm_outgoing *request)
{
    uint64_t keys_hash = jm_tls_keys_hash(request->keys);
    struct jm_link *link;
    LIST_FOREACH(link, &links->all, list)
    if (!link->closed && !link->user.done && link->tls == request->tls &&
        link->address.port == request->address.port && link->keys_hash == keys_hash &&
        strcmp(link->address.host, request->address.host) == 0 &&
        strcmp(link->ca_file, request->ca_file) == 0)
        break;
    return link;
}

int jm_links_open(struct jm_links *links, const struct jm_outgoing *request, const char *address,
                  struct jm_link **out, struct jm_error *err)
{
    struct bufferevent *stream = NULL;
    int rc = load_http(err);
    if (rc == 0 && request->tls)
        rc = jm_tls_open(&links->authorities, links->loop, request->address.host, request->ca_file,
                         request->keys, &stream, err);
    if (rc < 0)
        return rc;
    size_t size = strlen(request->ca_file) + 1;
    struct jm_link *link = calloc(1, sizeof *link + size);
    if (link) {
        LIST_INSERT_HEAD(&links->all, link, list);
        link->end = jm_watch_timer(links->loop, free_link, link);
    }
    if (!link || !link->end ||
        !(link->connection = http.evhttp_connection_base_bufferevent_new(
              jm_loop_base(links->loop), NULL, stream, address,
              (ev_uint16_t)request->address.port))) {
        if (stream)
            http.bufferevent_free(stream);
        if (link)
            free_link(link);
        return jm_fail(err, -ENOMEM, "no memory for a connection");
    }
    link->address = request->address;
    link->tls = request->tls;
    link->keys_hash = jm_tls_keys_hash(request->keys);
    memcpy(link->ca_file, request->ca_file, size);
    http.evhttp_connection_set_closecb(link->connection, on_closed, link);
    http.evhttp_connection_set_timeout(link->connection, NO_TIMEOUT_SECONDS);
    http.evhttp_connection_set_max_headers_size(link->connection, HEADER_BYTES_MAX);
    http.bufferevent_set_max_single_write(http.evhttp_connection_get_bufferevent(link->connection),
                                          WRITE_BYTES_MAX);
    *out = link;
    return 0;
}

static int too_large(const struct jm_link *link, struct jm_error *err)
{
    return jm_fail(err, -EFBIG, "the reply is larger than %zu bytes", link->max_bytes);
}

static int explain_failure(const struct jm_link *link, int code, struct jm_error *err)
{
    const char *why =
        link->tls ? jm_tls_failure(http.evhttp_connection_get_bufferevent(link->connection)) : NULL;
    if (why)
        return jm_fail(err, -EPROTO, "TLS failed, or the certificate is not trusted: %s", why);
    if (link->failure == EVREQ_HTTP_DATA_TOO_LONG)
        return too_large(link, err);
    if (link->failure == EVREQ_HTTP_INVALID_HEADER)
        return jm_fail(err, -EPROTO, "the reply is not HTTP");
    if (code == ECONNREFUSED || code == EHOSTUNREACH || code == ENETUNREACH || code == EMFILE)
        return jm_fail(err, -code, "cannot connect: %s", strerror(code));
    return link->failure < 0
               ? jm_fail(err, -ECONNREFUSED, "cannot connect")
               : jm_fail(err, -ECONNRESET, "the connection ended before the reply did");
}

static int read_reply(const struct jm_link *link, struct evhttp_request *request,
                      struct jm_response *out)
{
    struct evkeyvalq *headers = http.evhttp_request_get_input_headers(request);
    const char *type = http.evhttp_find_header(headers, "Content-Type");
    const char *retry = http.evhttp_find_header(headers, "Retry-After");
    const char *encoding = http.evhttp_find_header(headers, "Content-Encoding");
    jm_copy_text(out->content_type, sizeof out->content_type, type ? type : "");
    if (retry && *retry && !retry[strspn(retry, "0123456789")])
        out->retry_after_seconds = strtod(retry, NULL);
    const char *date = http.evhttp_find_header(headers, "Date");
    struct tm utc = {0};
    if (date && strptime(date, "%a, %d %b %Y %H:%M:%S GMT", &utc))
        out->date = (double)timegm(&utc);

    struct evbuffer *input = http.evhttp_request_get_input_buffer(request);
    size_t size = http.evbuffer_get_length(input);
    char *room = jm_buffer_reserve(&out->body, size);
    if (!room)
        return jm_fail(&out->error, -ENOMEM, "no memory for the reply");
    http.evbuffer_remove(input, room, size);
    jm_buffer_commit(&out->body, size);
    if (size == 0 || !encoding || strcasecmp(encoding, "gzip") != 0)
        return 0;
    struct jm_buffer zipped = out->body;
    out->body = (struct jm_buffer){0};
    int rc = jm_gunzip(zipped.data, zipped.size, link->max_bytes, &out->body, &out->error);
    jm_buffer_free(&zipped);
    return rc == -EFBIG ? too_large(link, &out->error) : rc;
}

/* The library empties the buffer afterwards. */
static void on_piece(struct evhttp_request *request, void *context)
{
    struct jm_link *link = context;
    struct evbuffer *input = http.evhttp_request_get_input_buffer(request);
    const char *bytes = (const char *)http.evbuffer_pullup(input, -1);
    if (link->user.done && bytes)
        link->user.stream(link->user.context, bytes, http.evbuffer_get_length(input));
}

static int on_stream_head(struct evhttp_request *request, void *context)
{
    struct jm_link *link = context;
    if (!link->user.done || http.evhttp_request_get_response_code(request) != HTTP_OK)
        return 0;
    http.evhttp_connection_set_max_body_size(link->connection, -1);
    http.evhttp_request_set_chunked_cb(request, on_piece);
    link->user.stream(link->user.context, "", 0);
    return 0;
}

static void on_error(enum evhttp_request_error error, void *context)
{
    ((struct jm_link *)context)->failure = (int)error;
}

/* `request` is NULL, or has no status, after a failure. */
static void on_reply(struct evhttp_request *request, void *context)
{
    int code = errno;
    struct jm_link *link = context;
    struct jm_link_user user = link->user;
    if (!user.done)
        return;
    struct jm_response *response = user.response;
    response->status = request ? http.evhttp_request_get_response_code(request) : 0;
    response->code = response->status ? read_reply(link, request, response)
                                      : explain_failure(link, code, &response->error);
    link->user.done = NULL;
    link->closed |= response->status == 0;
    jm_timer_set(link->end, link->closed ? 0 : IDLE_NS);
    user.done(user.context,
              response->status || (link->failure >= 0 && response->code != -ECONNREFUSED));
}

static bool fill_request(struct evhttp_request *request, const struct jm_outgoing *outgoing)
{
    const char *name = outgoing->headers.data, *end = name + outgoing->headers.size;
    while (name < end) {
        const char *value = name + strlen(name) + 1;
        if (http.evhttp_add_header(http.evhttp_request_get_output_headers(request), name, value) !=
            0)
            return false;
        name = value + strlen(value) + 1;
    }
    return http.evbuffer_add(http.evhttp_request_get_output_buffer(request),
                             jm_buffer_text(&outgoing->body), outgoing->body.size) == 0;
}

static enum evhttp_cmd_type command_of(const char *method)
{
    return strcmp(method, "POST") == 0     ? EVHTTP_REQ_POST
           : strcmp(method, "PUT") == 0    ? EVHTTP_REQ_PUT
           : strcmp(method, "DELETE") == 0 ? EVHTTP_REQ_DELETE
           : strcmp(method, "PATCH") == 0  ? EVHTTP_REQ_PATCH
                                           : EVHTTP_REQ_GET;
}

void jm_link_send(struct jm_link *link, const struct jm_outgoing *request, struct jm_link_user user)
{
    link->user = user;
    link->max_bytes = request->max_bytes;
    link->failure = -1;
    jm_timer_set(link->end, -1);
    http.evhttp_connection_set_max_body_size(link->connection, (ev_ssize_t)request->max_bytes);
    struct evhttp_request *made = http.evhttp_request_new(on_reply, link);
    if (!made || !fill_request(made, request)) {
        if (made)
            http.evhttp_request_free(made);
        jm_link_close(link);
        user.response->code = jm_fail(&user.response->error, -ENOMEM, "no memory for the request");
        user.done(user.context, true);
        return;
    }
    http.evhttp_request_set_error_cb(made, on_error);
    if (user.stream)
        http.evhttp_request_set_header_cb(made, on_stream_head);
    errno = 0;
    if (http.evhttp_make_request(link->connection, made, command_of(request->method),
                                 request->target.data) != 0)
        on_reply(NULL, link);
    int fd = http.bufferevent_getfd(http.evhttp_connection_get_bufferevent(link->connection));
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}
