/* Finds the version and the plural under which a kind is served. A group's preferred version need
 * not have it: kubeflow.org may serve MPIJob as v2beta1 alone. */
#include <math.h>
#include <stdio.h>

#include "agent/daemon/kubernetes/state.h"
#include "base/text.h"

static void on_resources(void *context, struct jm_response *response);

static void ask(struct jm_kube_stream *stream, const char *version,
                void (*done)(void *context, struct jm_response *response))
{
    char path[512];
    snprintf(path, sizeof path, "/apis/%s%s%s", stream->resource->group, *version ? "/" : "",
             version);
    jm_kube_ask(stream->watcher, (struct jm_fetch){.url = path}, &stream->call, done, stream);
}

static void try_next_version(struct jm_kube_stream *stream)
{
    struct jm_buffer *left = &stream->versions;
    if (left->size == 0 || left->failed) {
        stream->was_missing = true;
        jm_kube_stream_fail(stream, "find",
                            &(struct jm_response){.status = 404, .retry_after_seconds = NAN});
        return;
    }
    jm_copy_text(stream->api_version, sizeof stream->api_version, left->data);
    size_t size = strlen(left->data) + 1;
    memmove(left->data, left->data + size, left->size - size);
    jm_buffer_truncate(left, left->size - size);
    ask(stream, stream->api_version, on_resources);
}

static bool read_reply(struct jm_kube_stream *stream, const struct jm_response *response,
                       struct jm_scanned *body)
{
    stream->call = NULL;
    jm_kube_hear(&stream->watcher->session, response);
    *body = jm_pick_whole(jm_buffer_text(&response->body), response->body.size);
    if (response->code == 0 && (response->status == 200 || response->status == 404))
        return true;
    jm_kube_stream_fail(stream, "find", response);
    return false;
}

static void on_resources(void *context, struct jm_response *response)
{
    struct jm_kube_stream *stream = context;
    struct jm_scanned body, key, item, name, kind;
    if (!read_reply(stream, response, &body))
        return;
    struct jm_json_scan scan = jm_pick_each(jm_pick_path(body, "resources"));
    while (jm_json_scan_next(&scan, &key, &item)) {
        char plural[sizeof stream->plural];
        JM_PICK(item, {"name", &name}, {"kind", &kind});
        JM_PICK_TEXT(name, plural);
        if (jm_scanned_is(&kind, stream->resource->kind) && jm_kube_is_name(plural)) {
            memcpy(stream->plural, plural, sizeof plural);
            /* A kind that is new answers 429 at first, which is no reason for a long wait. */
            if (stream->was_missing)
                stream->failures = 0;
            stream->was_missing = false;
            jm_kube_stream_next(stream, 0);
            return;
        }
    }
    try_next_version(stream);
}

/* They are listed with the preferred one first. */
static void on_group(void *context, struct jm_response *response)
{
    struct jm_kube_stream *stream = context;
    struct jm_scanned body, key, item;
    if (!read_reply(stream, response, &body))
        return;
    jm_buffer_free(&stream->versions);
    struct jm_json_scan scan = jm_pick_each(jm_pick_path(body, "versions"));
    while (jm_json_scan_next(&scan, &key, &item)) {
        char version[sizeof stream->api_version];
        JM_PICK_TEXT(jm_pick_path(item, "version"), version);
        if (jm_kube_is_name(version))
            jm_buffer_append(&stream->versions, version, strlen(version) + 1);
    }
    try_next_version(stream);
}

void jm_kube_discover(struct jm_kube_stream *stream)
{
    ask(stream, "", on_group);
}
