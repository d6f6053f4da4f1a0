/* Lists a resource page by page, and reads its watch line by line. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "agent/daemon/kubernetes/state.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

/* A page is in memory whole, and a pod may take 20 kB. */
#define PAGE_OBJECTS 200
#define PAGE_TIMEOUT_NS (70 * JM_NS_PER_SECOND)
/* A connection that died in silence is noticed only when its watch should have ended. */
#define WATCH_SECONDS 60
#define WATCH_GRACE_SECONDS 15
#define EVENT_BYTES_MAX ((size_t)16 << 20)
/* A version that is too old can end each watch at once, with no error. */
#define EMPTY_WATCHES_MAX 3
#define BRIEF_NS (5 * JM_NS_PER_SECOND)

void jm_kube_stream_drop(struct jm_kube_stream *stream, bool forget)
{
    jm_http_cancel(stream->call);
    stream->call = NULL;
    jm_buffer_free(&stream->line);
    jm_buffer_free(&stream->versions);
    if (stream->next_page)
        jm_kube_list_end(stream->watcher->cluster, stream->index, false, jm_unix_seconds());
    free(stream->next_page);
    stream->next_page = NULL;
    if (forget)
        *stream->version = '\0';
}

static void add_path(const struct jm_kube_stream *stream, struct jm_buffer *path)
{
    const struct jm_kube_resource *resource = stream->resource;
    jm_buffer_printf(path, "/api%s%s/%s", *resource->group ? "s/" : "", resource->group,
                     stream->api_version);
    if (*stream->watcher->namespace && resource->role != JM_KUBE_NODE)
        jm_buffer_printf(path, "/namespaces/%s", stream->watcher->namespace);
    jm_buffer_printf(path, "/%s?%s", stream->plural,
                     resource->role == JM_KUBE_EVENT ? "fieldSelector=reason%3DFailedCreateService&"
                                                     : "");
}

/* The stream then starts over from a list. */
static void give_up(struct jm_kube_stream *stream, const char *verb, int code)
{
    struct jm_response response = {code, .status = 400, .retry_after_seconds = NAN};
    jm_error_set(&response.error, "%s",
                 code == -ENOMEM ? "out of memory" : "the reply is not the API's JSON");
    jm_kube_stream_fail(stream, verb, &response);
}

static int take_page(struct jm_kube_stream *stream, struct jm_scanned page)
{
    struct jm_kubernetes *watcher = stream->watcher;
    struct jm_scanned metadata, items, key, item, version, next;
    if (!JM_PICK(page, {"metadata", &metadata}, {"items", &items}) ||
        !JM_PICK(metadata, {"resourceVersion", &version}, {"continue", &next}) || !version.size)
        return -EBADMSG;
    char *next_page = malloc(next.size + 1);
    if (!next_page)
        return -ENOMEM;
    jm_pick_text(next, next_page, next.size + 1);
    if (!stream->next_page)
        jm_kube_list_begin(watcher->cluster, stream->index);
    free(stream->next_page);
    stream->next_page = next_page;
    double now = jm_unix_seconds();
    int rc = 0;
    struct jm_json_scan scan = jm_pick_each(items);
    while (rc == 0 && jm_json_scan_next(&scan, &key, &item)) {
        struct jm_kube_object object;
        rc = jm_kube_object_read(&watcher->schema, stream->resource, item, &object)
                 ? jm_kube_take(watcher->cluster, stream->index, JM_KUBE_LISTED, &object, now)
                 : -EBADMSG;
    }
    if (rc < 0 || *next_page)
        return rc;
    free(next_page);
    stream->next_page = NULL;
    jm_kube_list_end(watcher->cluster, stream->index, true, now);
    JM_PICK_TEXT(version, stream->version);
    stream->lists++;
    return 0;
}

static void on_page(void *context, struct jm_response *response)
{
    struct jm_kube_stream *stream = context;
    stream->call = NULL;
    jm_kube_hear(&stream->watcher->session, response);
    if (!jm_kube_streams_may_go(stream->watcher))
        return;
    if (response->code < 0 || response->status != 200) {
        jm_kube_stream_fail(stream, "list", response);
        return;
    }
    int rc = take_page(stream, jm_pick_whole(jm_buffer_text(&response->body), response->body.size));
    if (rc < 0)
        give_up(stream, "list", rc);
    else
        jm_kube_stream_next(stream, 0);
}

void jm_kube_list(struct jm_kube_stream *stream)
{
    struct jm_buffer path = {0};
    add_path(stream, &path);
    jm_buffer_printf(&path, "limit=%d", PAGE_OBJECTS);
    if (stream->next_page) {
        jm_buffer_add(&path, "&continue=");
        jm_add_url_part(&path, stream->next_page);
    }
    struct jm_fetch fetch = {.url = jm_buffer_text(&path), .timeout_ns = PAGE_TIMEOUT_NS};
    if (path.failed)
        give_up(stream, "list", -ENOMEM);
    else
        jm_kube_ask(stream->watcher, fetch, &stream->call, on_page, stream);
    jm_buffer_free(&path);
}

static void take_error(struct jm_kube_stream *stream, struct jm_scanned status)
{
    struct jm_response response = {
        .status = jm_pick_count(jm_pick_path(status, "code"), 500),
        .retry_after_seconds = jm_pick_count(jm_pick_path(status, "details.retryAfterSeconds"), 0),
    };
    jm_buffer_append(&response.body, status.text, status.size);
    jm_kube_stream_fail(stream, "watch", &response);
    jm_buffer_free(&response.body);
}

/* False once the watch has been dropped. */
static bool take_event(struct jm_kube_stream *stream, const char *line, size_t size)
{
    struct jm_kubernetes *watcher = stream->watcher;
    struct jm_scanned type, text;
    struct jm_kube_object object;
    bool is_whole = JM_PICK(jm_pick_whole(line, size), {"type", &type}, {"object", &text});
    if (is_whole && jm_scanned_is(&type, "ERROR")) {
        take_error(stream, text);
        return false;
    }
    int rc = is_whole && jm_kube_object_read(&watcher->schema, stream->resource, text, &object)
                 ? 0
                 : -EBADMSG;
    if (rc == 0 && !jm_scanned_is(&type, "BOOKMARK"))
        rc = jm_kube_take(watcher->cluster, stream->index,
                          jm_scanned_is(&type, "ADDED")     ? JM_KUBE_ADDED
                          : jm_scanned_is(&type, "DELETED") ? JM_KUBE_DELETED
                                                            : JM_KUBE_MODIFIED,
                          &object, jm_unix_seconds());
    if (rc < 0) {
        give_up(stream, "watch", rc);
        return false;
    }
    if (*object.version)
        memcpy(stream->version, object.version, sizeof object.version);
    stream->has_heard = true;
    stream->failures = 0;
    return true;
}

static void on_piece(void *context, const char *bytes, size_t size)
{
    struct jm_kube_stream *stream = context;
    struct jm_buffer *line = &stream->line;
    if (!jm_kube_streams_may_go(stream->watcher))
        return;
    if (size == 0) {
        jm_kube_hear(&stream->watcher->session, &(struct jm_response){.status = 200});
        jm_kube_stream_succeed(stream);
    }
    const char *end = bytes + size;
    for (const char *stop; (stop = memchr(bytes, '\n', (size_t)(end - bytes))); bytes = stop + 1) {
        size_t length = (size_t)(stop - bytes);
        if (line->size > 0) {
            jm_buffer_append(line, bytes, length);
            bytes = line->data;
            length = line->size;
        }
        if (length > 1 && !take_event(stream, bytes, length))
            return;
        jm_buffer_free(line);
    }
    if (bytes < end)
        jm_buffer_append(line, bytes, (size_t)(end - bytes));
    if (line->failed || line->size > EVENT_BYTES_MAX)
        give_up(stream, "watch", line->failed ? -ENOMEM : -EBADMSG);
}

static void on_watch_end(void *context, struct jm_response *response)
{
    struct jm_kube_stream *stream = context;
    stream->call = NULL;
    jm_kube_hear(&stream->watcher->session, response);
    bool was_brief = jm_monotonic_ns() - stream->asked_ns < BRIEF_NS;
    if (!was_brief && stream->state == JM_STREAM_WATCHING)
        stream->failures = 0;
    if (response->code < 0 || response->status != 200) {
        jm_kube_stream_fail(stream, "watch", response);
        return;
    }
    stream->empty_watches = was_brief && !stream->has_heard ? stream->empty_watches + 1 : 0;
    jm_kube_stream_drop(stream, stream->empty_watches >= EMPTY_WATCHES_MAX);
    jm_kube_stream_next(stream, was_brief ? fmin(0.25 + 0.5 * stream->empty_watches, 10) : 0);
}

void jm_kube_watch(struct jm_kube_stream *stream)
{
    struct jm_buffer path = {0};
    int seconds = WATCH_SECONDS + (int)(jm_unique_bits() % WATCH_SECONDS);
    add_path(stream, &path);
    jm_buffer_printf(
        &path, "watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=", seconds);
    jm_add_url_part(&path, stream->version);
    stream->has_heard = false;
    struct jm_fetch fetch = {.url = jm_buffer_text(&path),
                             .timeout_ns = (seconds + WATCH_GRACE_SECONDS) * JM_NS_PER_SECOND,
                             .stream = on_piece};
    if (path.failed)
        give_up(stream, "watch", -ENOMEM);
    else
        jm_kube_ask(stream->watcher, fetch, &stream->call, on_watch_end, stream);
    jm_buffer_free(&path);
}
