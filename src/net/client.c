#include "net/client.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/base64.h"
#include "loop/queue.h"
#include "net/links.h"
#include "net/resolver.h"

#define USUAL_TIMEOUT_NS (10 * JM_NS_PER_SECOND)
#define USUAL_BYTES_MAX ((size_t)64000000)

struct jm_http_client {
    struct jm_loop *loop;
    struct jm_links *links;
    struct jm_resolver *resolver;
    LIST_HEAD(, jm_call_in_flight) calls;
};

enum stage {
    CONNECTING,
    RESOLVING,
    SENT,
    ENDED,
};

/* Every step is taken from its timer, so `done` never runs inside a library or inside its start. */
struct jm_call_in_flight {
    LIST_ENTRY(jm_call_in_flight) list;
    struct jm_http_client *client;
    struct jm_outgoing request;
    struct jm_response response;
    enum stage stage;
    struct jm_watch *timer;
    int64_t timeout_ns, deadline_ns;
    size_t addresses_tried;
    struct jm_link *link;
    bool on_kept_link, wants_new_link;
    void (*stream)(void *context, const char *bytes, size_t size);
    void (*done)(void *context, struct jm_response *response);
    void *context;
};

static void move_on(struct jm_call_in_flight *call, enum stage stage)
{
    call->stage = stage;
    jm_timer_set(call->timer, 0);
}

static void on_resolved(void *context)
{
    struct jm_http_client *client = context;
    struct jm_call_in_flight *call;
    LIST_FOREACH(call, &client->calls, list)
    if (call->stage == RESOLVING)
        move_on(call, CONNECTING);
}

int jm_http_client_create(struct jm_loop *loop, struct jm_http_client **out)
{
    struct jm_http_client *client = calloc(1, sizeof *client);
    if (!client || jm_links_create(loop, &client->links) < 0 ||
        jm_resolver_create(loop, on_resolved, client, &client->resolver) < 0) {
        jm_http_client_destroy(client);
        return -ENOMEM;
    }
    client->loop = loop;
    *out = client;
    return 0;
}

void jm_http_cancel(struct jm_call_in_flight *call)
{
    if (!call)
        return;
    LIST_REMOVE(call, list);
    jm_link_close(call->link);
    jm_watch_destroy(call->timer);
    free(call->request.ca_file);
    free(call->request.keys);
    free(call->request.method);
    jm_buffer_free(&call->request.target);
    jm_buffer_free(&call->request.headers);
    jm_buffer_free(&call->request.body);
    jm_buffer_free(&call->response.body);
    free(call);
}

void jm_http_client_destroy(struct jm_http_client *client)
{
    if (!client)
        return;
    for (struct jm_call_in_flight *call = LIST_FIRST(&client->calls), *next; call; call = next) {
        next = LIST_NEXT(call, list);
        jm_http_cancel(call);
    }
    jm_resolver_destroy(client->resolver);
    jm_links_destroy(client->links);
    free(client);
}

static void on_link_done(void *context, bool was_connected)
{
    struct jm_call_in_flight *call = context;
    call->link = NULL;
    /* The server may have closed a kept connection just as the request left. */
    bool was_stale = call->on_kept_link && !call->response.status && call->response.code != -EFBIG;
    call->wants_new_link |= was_stale;
    move_on(call, was_connected && !was_stale ? ENDED : CONNECTING);
}

static void on_link_piece(void *context, const char *bytes, size_t size)
{
    struct jm_call_in_flight *call = context;
    /* What has been handed over must not be asked for again. */
    call->on_kept_link = false;
    call->stream(call->context, bytes, size);
}

/* Returns -EINPROGRESS while the name is looked up. Without another address to try, the last
 * failure stands. */
static int open_link(struct jm_call_in_flight *call)
{
    struct jm_error *err = &call->response.error;
    struct jm_host_addresses found;
    int rc = jm_resolve(call->client->resolver, call->request.address.host, &found);
    if (rc < 0)
        return jm_fail(err, rc, "cannot look up the host now");
    if (found.count == 0)
        return jm_fail(err, -EHOSTUNREACH, "cannot find the host: %s", found.why);
    if (call->addresses_tried >= found.count)
        return call->response.code;
    return jm_links_open(call->client->links, &call->request, found.texts[call->addresses_tried++],
                         &call->link, err);
}

static void send_request(struct jm_call_in_flight *call)
{
    call->link = call->wants_new_link ? NULL : jm_links_find(call->client->links, &call->request);
    call->on_kept_link = call->link != NULL;
    int rc = call->link ? 0 : open_link(call);
    call->stage = call->link ? SENT : rc == -EINPROGRESS ? RESOLVING : ENDED;
    if (call->link)
        jm_link_send(call->link, &call->request,
                     (struct jm_link_user){&call->response, on_link_done, call,
                                           call->stream ? on_link_piece : NULL});
    else if (call->stage == ENDED)
        call->response.code = rc;
}

static void step(void *context)
{
    struct jm_call_in_flight *call = context;
    int64_t left_ns = call->deadline_ns - jm_monotonic_ns();
    if (call->stage != ENDED && left_ns > 0) {
        jm_timer_set(call->timer, left_ns);
        if (call->stage == CONNECTING)
            send_request(call);
        if (call->stage != ENDED)
            return;
    }
    if (call->stage != ENDED)
        call->response.code = jm_fail(&call->response.error, -ETIMEDOUT, "no reply within %g s",
                                      (double)call->timeout_ns / 1e9);
    struct jm_response response = call->response;
    void (*done)(void *, struct jm_response *) = call->done;
    void *done_context = call->context;
    call->response.body = (struct jm_buffer){0};
    jm_http_cancel(call);
    done(done_context, &response);
    jm_buffer_free(&response.body);
}

/* Adds one whose value is `prefix` and then `value`, unless there is one by that name. */
static bool add_header(struct jm_buffer *headers, const char *name, const char *prefix,
                       const char *value)
{
    for (const char *at = jm_buffer_text(headers), *end = at + headers->size;
         at < end && !headers->failed;) {
        if (strcasecmp(at, name) == 0)
            return true;
        at += strlen(at) + 1;
        at += strlen(at) + 1;
    }
    jm_buffer_append(headers, name, strlen(name) + 1);
    jm_buffer_add(headers, prefix);
    jm_buffer_append(headers, value, strlen(value) + 1);
    return !strpbrk(name, "\r\n") && !strpbrk(value, "\r\n");
}

static void add_basic_authentication(struct jm_buffer *headers, const struct jm_url *url)
{
    struct jm_buffer pair = {0}, encoded = {0};
    jm_add_unescaped(&pair, url->userinfo, url->userinfo_length);
    if (!memchr(url->userinfo, ':', url->userinfo_length))
        jm_buffer_add_char(&pair, ':');
    jm_base64_encode(pair.data, pair.size, &encoded);
    add_header(headers, "Authorization", "Basic ", jm_buffer_text(&encoded));
    headers->failed |= pair.failed || encoded.failed;
    jm_buffer_free(&pair);
    jm_buffer_free(&encoded);
}

static int make_request(const struct jm_fetch *fetch, struct jm_outgoing *out, struct jm_error *err)
{
    struct jm_url url;
    int rc = jm_url_parse(fetch->url, &url, err);
    if (rc < 0)
        return rc;
    *out = (struct jm_outgoing){url.address, url.tls,
                                .max_bytes = fetch->max_bytes ? fetch->max_bytes : USUAL_BYTES_MAX};
    int usual_port = url.tls ? 443 : 80;
    if (out->address.port < 0)
        out->address.port = usual_port;
    char host[JM_ADDRESS_SIZE];
    jm_address_format(&out->address, host);
    if (out->address.port == usual_port)
        *strrchr(host, ':') = '\0';
    jm_buffer_printf(&out->target, "%s%.*s", url.target_length && *url.target == '/' ? "" : "/",
                     (int)url.target_length, url.target_length ? url.target : "");
    if (fetch->body_size > 0)
        jm_buffer_append(&out->body, fetch->body, fetch->body_size);

    bool clean = add_header(&out->headers, "Host", "", host);
    for (const char *const *header = fetch->headers; header && *header; header += 2)
        clean &= add_header(&out->headers, header[0], "", header[1]);
    if (url.userinfo)
        add_basic_authentication(&out->headers, &url);
    if (fetch->token)
        clean &= add_header(&out->headers, "Authorization", "Bearer ", fetch->token);
    add_header(&out->headers, "User-Agent", "jobmeter/", JM_VERSION);
    add_header(&out->headers, "Accept-Encoding", "", fetch->stream ? "identity" : "gzip");
    if (!clean)
        return jm_fail(err, -EINVAL,
                       "a token or another header has a line break; give one token alone");
    if (jm_set_text(&out->ca_file, fetch->ca_file ? fetch->ca_file : "") < 0 ||
        jm_set_text(&out->method, fetch->method ? fetch->method : "GET") < 0 ||
        (fetch->keys && !(out->keys = jm_tls_keys_copy(fetch->keys))) || out->target.failed ||
        out->headers.failed || out->body.failed)
        return jm_fail(err, -ENOMEM, "no memory for the request");
    return 0;
}

struct jm_call_in_flight *jm_http_start(struct jm_http_client *client, const struct jm_fetch *fetch,
                                        void (*done)(void *context, struct jm_response *response),
                                        void *context)
{
    struct jm_call_in_flight *call = calloc(1, sizeof *call);
    if (!call || !(call->timer = jm_watch_timer(client->loop, step, call))) {
        free(call);
        return NULL;
    }
    LIST_INSERT_HEAD(&client->calls, call, list);
    call->client = client;
    call->done = done;
    call->stream = fetch->stream;
    call->context = context;
    call->timeout_ns = fetch->timeout_ns > 0 ? fetch->timeout_ns : USUAL_TIMEOUT_NS;
    call->deadline_ns = jm_monotonic_ns() + call->timeout_ns;
    call->response.retry_after_seconds = NAN;
    call->response.code = make_request(fetch, &call->request, &call->response.error);
    move_on(call, call->response.code < 0 ? ENDED : CONNECTING);
    return call;
}

struct waiting {
    struct jm_loop *loop;
    struct jm_response *out;
};

static void on_fetched(void *context, struct jm_response *response)
{
    struct waiting *waiting = context;
    *waiting->out = *response;
    response->body = (struct jm_buffer){0};
    jm_loop_stop(waiting->loop);
}

int jm_http_fetch(const struct jm_fetch *fetch, struct jm_response *out)
{
    struct waiting waiting = {.out = out};
    struct jm_http_client *client = NULL;
    *out = (struct jm_response){0};
    if ((out->code = jm_loop_create(&waiting.loop, &out->error)) < 0)
        return out->code;
    void (*before)(int) = signal(SIGPIPE, SIG_IGN);
    if (jm_http_client_create(waiting.loop, &client) == 0 &&
        jm_http_start(client, fetch, on_fetched, &waiting))
        jm_loop_run(waiting.loop);
    else
        out->code = jm_fail(&out->error, -ENOMEM, "no memory for the request");
    jm_http_client_destroy(client);
    /* A lookup that is stuck will post to the loop when it ends. */
    if (jm_queue_drain_all(0))
        jm_loop_destroy(waiting.loop);
    signal(SIGPIPE, before);
    return out->code;
}
