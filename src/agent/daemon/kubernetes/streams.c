/* When each resource's stream takes its next step, and what it does after a failure. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "agent/daemon/kubernetes/state.h"
#include "base/clock.h"
#include "base/hash.h"
#include "loop/log.h"

#define FIRST_BACKOFF_SECONDS 0.5
#define BACKOFF_SECONDS_MAX 10.0
#define ABSENT_SECONDS 5.0
#define RETRY_AFTER_SECONDS_MAX 300.0
/* After so many, the others wait for it no longer. */
#define SETTLING_FAILURES 3

static size_t count_of(const struct jm_kubernetes *watcher)
{
    return watcher->streams ? watcher->schema.resources.count : 0;
}

void jm_kube_stream_next(struct jm_kube_stream *stream, double delay_seconds)
{
    jm_timer_set(stream->timer, (int64_t)(delay_seconds * 1e9));
}

static void step(void *context)
{
    struct jm_kube_stream *stream = context;
    if (!jm_kube_streams_may_go(stream->watcher))
        return;
    stream->asked_ns = jm_monotonic_ns();
    if (!*stream->plural)
        jm_kube_discover(stream);
    else if (!*stream->version)
        jm_kube_list(stream);
    else
        jm_kube_watch(stream);
}

static bool have_settled(const struct jm_kubernetes *watcher, bool only_jobs)
{
    for (size_t i = 0; i < count_of(watcher); i++)
        if (!watcher->streams[i].is_settled &&
            (!only_jobs || watcher->streams[i].resource->role == JM_KUBE_JOB))
            return false;
    return true;
}

bool jm_kube_streams_are_settled(const struct jm_kubernetes *watcher)
{
    return watcher->is_streaming && have_settled(watcher, false);
}

/* The jobs go first, or all their pods would have to wait for them in memory. */
static void begin_those_due(struct jm_kubernetes *watcher)
{
    bool has_jobs = have_settled(watcher, true);
    for (size_t i = 0; i < count_of(watcher); i++) {
        struct jm_kube_stream *stream = &watcher->streams[i];
        if (!stream->is_begun && (has_jobs || stream->resource->role == JM_KUBE_JOB)) {
            stream->is_begun = true;
            jm_kube_stream_next(stream, 0);
        }
    }
}

static void settle(struct jm_kube_stream *stream)
{
    stream->is_settled = true;
    begin_those_due(stream->watcher);
}

void jm_kube_streams_halt(struct jm_kubernetes *watcher)
{
    watcher->is_streaming = false;
    for (size_t i = 0; i < count_of(watcher); i++) {
        jm_kube_stream_drop(&watcher->streams[i], false);
        watcher->streams[i].is_begun = false;
        if (watcher->streams[i].timer)
            jm_timer_set(watcher->streams[i].timer, -1);
    }
}

void jm_kube_streams_run(struct jm_kubernetes *watcher, bool afresh)
{
    if (afresh)
        jm_kube_streams_halt(watcher);
    for (size_t i = 0; afresh && i < count_of(watcher); i++) {
        jm_kube_stream_drop(&watcher->streams[i], true);
        watcher->streams[i].is_settled = false;
    }
    watcher->is_streaming = true;
    begin_those_due(watcher);
}

bool jm_kube_streams_may_go(struct jm_kubernetes *watcher)
{
    if (watcher->is_streaming && watcher->counts && !jm_kube_leads(watcher))
        jm_kube_streams_halt(watcher);
    return watcher->is_streaming;
}

void jm_kube_stream_name(const struct jm_kube_stream *stream, struct jm_buffer *out)
{
    const struct jm_kube_resource *resource = stream->resource;
    jm_buffer_add(out, stream->plural);
    for (const char *at = resource->kind; !*stream->plural && *at; at++)
        jm_buffer_printf(out, "%c%s", tolower((unsigned char)*at), at[1] ? "" : "s");
    if (*resource->group)
        jm_buffer_printf(out, ".%s", resource->group);
}

void jm_kube_stream_succeed(struct jm_kube_stream *stream)
{
    if (*stream->trouble.message || stream->state == JM_STREAM_ABSENT)
        jm_log("Kubernetes: now watching %s%s%s", stream->plural,
               *stream->resource->group ? "." : "", stream->resource->group);
    *stream->trouble.message = '\0';
    stream->state = JM_STREAM_WATCHING;
    settle(stream);
}

static void complain(struct jm_kube_stream *stream, const char *verb,
                     const struct jm_response *response)
{
    const char *namespace =
        stream->resource->role == JM_KUBE_NODE ? "" : stream->watcher->namespace;
    struct jm_buffer name = {0};
    struct jm_error what;
    jm_kube_stream_name(stream, &name);
    if (response->status == 403 && *stream->plural)
        jm_error_set(&what,
                     "no permission to %s %.120s (403 Forbidden); add to a %s%s: {apiGroups: "
                     "[\"%.120s\"], resources: [\"%s\"], verbs: [\"list\", \"watch\"]}",
                     verb, jm_buffer_text(&name),
                     *namespace ? "Role in the namespace " : "ClusterRole", namespace,
                     stream->resource->group, stream->plural);
    else
        jm_error_set(&what, "cannot %s %.120s: %.300s", verb, jm_buffer_text(&name),
                     jm_kube_explain(response).message);
    jm_kube_complain(&stream->trouble, &what);
    jm_buffer_free(&name);
}

/* What is known of a resource that seems gone stays: an API server that has just started says so
 * of any, and its objects would be counted again. */
static void set_absent(struct jm_kube_stream *stream)
{
    jm_kube_stream_drop(stream, true);
    if (!*stream->resource->plural)
        *stream->plural = '\0';
    *stream->trouble.message = '\0';
    stream->state = JM_STREAM_ABSENT;
}

void jm_kube_stream_fail(struct jm_kube_stream *stream, const char *verb,
                         const struct jm_response *response)
{
    int status = response->status;
    /* A server that is back, or that only asks for a new list, is not made to wait for the past. */
    if (status != stream->failed_status && (status == 410 || stream->failed_status == 0))
        stream->failures = 0;
    stream->failed_status = status;
    /* A list is read on from the same page after a passing failure. */
    bool passes = status == 0 || status == 401 || status == 429;
    if (!passes || stream->failures >= SETTLING_FAILURES || !stream->next_page)
        jm_kube_stream_drop(stream, status == 410 || status == 400 || status == 504);
    stream->failures += stream->failures < 100;
    if (status == 404)
        set_absent(stream);
    else if (status != 410)
        stream->state = status == 403 ? JM_STREAM_FORBIDDEN : JM_STREAM_FAILING;
    bool is_lasting = stream->failures >= SETTLING_FAILURES && status != 0 && status != 401;
    if (status == 403 || (is_lasting && status != 404))
        complain(stream, verb, response);
    if (status == 403 || status == 404)
        jm_kube_out_of_reach(stream->watcher->cluster, stream->index, jm_unix_seconds());
    if (status == 403 || status == 404 || is_lasting)
        settle(stream);
    double most = fmin(ldexp(FIRST_BACKOFF_SECONDS, stream->failures - 1),
                       status == 404 ? ABSENT_SECONDS : BACKOFF_SECONDS_MAX);
    double jittered = most * (0.5 + (double)(jm_unique_bits() % 1000) / 2000);
    double asked = fmin(fmax(response->retry_after_seconds, 0), RETRY_AFTER_SECONDS_MAX);
    jm_kube_stream_next(stream, status == 410 && stream->failures == 1 ? 0 : asked + jittered);
}

int jm_kube_streams_create(struct jm_kubernetes *watcher)
{
    if (!(watcher->streams = calloc(watcher->schema.resources.count, sizeof *watcher->streams)))
        return -ENOMEM;
    for (size_t i = 0; i < count_of(watcher); i++) {
        struct jm_kube_stream *stream = &watcher->streams[i];
        const struct jm_kube_resource *resource = &watcher->schema.resources.items[i];
        *stream = (struct jm_kube_stream){.watcher = watcher, .index = i, .resource = resource};
        memcpy(stream->api_version, resource->version, sizeof resource->version);
        memcpy(stream->plural, resource->plural, sizeof resource->plural);
        if (!(stream->timer = jm_watch_timer(watcher->daemon->loop, step, stream)))
            return -ENOMEM;
    }
    return 0;
}

void jm_kube_streams_destroy(struct jm_kubernetes *watcher)
{
    jm_kube_streams_halt(watcher);
    for (size_t i = 0; i < count_of(watcher); i++)
        jm_watch_destroy(watcher->streams[i].timer);
    free(watcher->streams);
}
