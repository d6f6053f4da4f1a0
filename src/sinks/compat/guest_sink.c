#include "sinks/compat/guest_sink.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "sinks/compat/guest.h"

#define TIMEOUT_NS (5 * JM_NS_PER_SECOND)
#define REPLY_BYTES_MAX ((size_t)1 << 20)
#define TRIES 3
#define BETWEEN_TRIES_NS (200 * JM_NS_PER_MS)
#define FIRST_PAUSE_SECONDS 10.0
#define LONGEST_PAUSE_SECONDS 300.0

struct jm_guest_sink {
    const struct jm_series_sink *kind;
    struct jm_sink_setup setup;
    void *state;
    struct jm_buffer points, body;
    size_t count;
    struct jm_error refusal; /* Of a request of this sample, whose others still go. */
    double pause_seconds;    /* The last one; 0 while all is well. */
    int64_t pause_end_ns;
    bool pause_is_firm;
};

int jm_guest_sink_create(const struct jm_series_sink *kind, struct jm_sink_setup setup,
                         struct jm_guest_sink **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    (*out)->kind = kind;
    (*out)->setup = setup;
    return 0;
}

void jm_guest_sink_destroy(struct jm_guest_sink *sink)
{
    if (!sink)
        return;
    if (sink->state)
        sink->kind->destroy(sink->state);
    jm_buffer_free(&sink->points);
    jm_buffer_free(&sink->body);
    free(sink);
}

bool jm_guest_sink_begin(struct jm_guest_sink *sink, bool last)
{
    jm_buffer_free(&sink->points);
    sink->count = 0;
    sink->refusal.message[0] = '\0';
    return jm_monotonic_ns() >= sink->pause_end_ns || (last && !sink->pause_is_firm);
}

static int post(const struct jm_sink_call *call, const struct jm_buffer *body,
                struct jm_response *response, struct jm_error *err)
{
    if (call->url.failed || call->headers.failed || body->failed)
        return jm_fail(err, -ENOMEM, "no memory for the request");
    const char *headers[2 * JM_SINK_HEADERS_MAX + 1] = {0};
    for (size_t at = 0, i = 0; at < call->headers.size && i < (size_t)2 * JM_SINK_HEADERS_MAX;
         at += strlen(headers[i++]) + 1)
        headers[i] = call->headers.data + at;
    struct jm_fetch fetch = {
        .url = jm_buffer_text(&call->url),
        .method = "POST",
        .headers = headers,
        .body = body->data,
        .body_size = body->size,
        .timeout_ns = TIMEOUT_NS,
        .max_bytes = REPLY_BYTES_MAX,
    };
    int rc = jm_guest_fetch(&fetch, response);
    return rc < 0 ? jm_fail(err, rc, "%s", response->error.message) : 0;
}

/* Posts the body, or logs in and returns 1. */
static int exchange(struct jm_guest_sink *sink, struct jm_response *response, struct jm_error *err)
{
    struct jm_sink_call call = {0};
    jm_buffer_free(&response->body);
    *response = (struct jm_response){0};
    int rc = sink->kind->address(sink->state, &call, err);
    if (rc == 0)
        rc = post(&call, call.login ? &call.login_body : &sink->body, response, err);
    if (rc == 0 && call.login && (rc = sink->kind->log_in(sink->state, response, err)) == 0)
        rc = 1;
    jm_buffer_free(&call.url);
    jm_buffer_free(&call.headers);
    jm_buffer_free(&call.login_body);
    return rc;
}

static int explain(const struct jm_response *response, int code, struct jm_error *err)
{
    struct jm_buffer text = {0};
    jm_add_printable(&text, jm_buffer_text(&response->body));
    jm_error_set(err, "it answered %d: %.300s", response->status, jm_buffer_text(&text));
    jm_buffer_free(&text);
    return code;
}

/* -EREMOTEIO if trying again would not help. */
static int try_once(struct jm_guest_sink *sink, struct jm_response *response, struct jm_error *err)
{
    int rc = jm_guest_enter(err);
    if (rc < 0)
        return rc;
    if ((rc = exchange(sink, response, err)) == 1)
        rc = exchange(sink, response, err);
    if (rc == 1)
        rc = jm_fail(err, -EACCES, "its tokens expire at once");
    jm_guest_leave();
    if (rc < 0)
        return rc;
    struct jm_sink_judgement judgement = sink->kind->judge(sink->state, response, sink->count);
    if (judgement.verdict == JM_SINK_LATER || judgement.verdict == JM_SINK_SUSPECT)
        return explain(response, -EAGAIN, err);
    bool whole = judgement.verdict == JM_SINK_ACCEPTED && judgement.rejected == 0;
    return whole ? 0 : explain(response, -EREMOTEIO, err);
}

static int deliver(struct jm_guest_sink *sink, struct jm_error *err)
{
    struct jm_response response = {0};
    int rc = 0;
    for (int tries = 1;; tries++) {
        rc = try_once(sink, &response, err);
        sink->pause_is_firm = rc == -ETIMEDOUT || response.retry_after_seconds > 0;
        if (rc == 0 || rc == -EREMOTEIO || rc == -ECANCELED || sink->pause_is_firm ||
            tries == TRIES)
            break;
        nanosleep(&(struct timespec){.tv_nsec = tries * BETWEEN_TRIES_NS}, NULL);
    }
    jm_buffer_free(&response.body);
    if (rc == 0 || rc == -EREMOTEIO) {
        sink->pause_seconds = 0;
        sink->pause_end_ns = 0;
        return rc;
    }
    sink->pause_seconds = fmax(2 * sink->pause_seconds, FIRST_PAUSE_SECONDS);
    sink->pause_seconds =
        fmin(fmax(sink->pause_seconds, response.retry_after_seconds), LONGEST_PAUSE_SECONDS);
    sink->pause_end_ns = jm_monotonic_ns() + llround(sink->pause_seconds * 1e9);
    return rc;
}

static int send_points(struct jm_guest_sink *sink, struct jm_error *err)
{
    if (sink->count == 0)
        return 0;
    int rc = sink->points.failed ? jm_fail(err, -ENOMEM, "no memory for the request")
                                 : sink->kind->seal(sink->state, &sink->points, &sink->body, err);
    if (rc == 0)
        rc = deliver(sink, err);
    jm_buffer_free(&sink->points);
    jm_buffer_free(&sink->body);
    sink->count = 0;
    if (rc != -EREMOTEIO)
        return rc;
    sink->refusal = *err;
    return 0;
}

int jm_guest_sink_flush(struct jm_guest_sink *sink, struct jm_error *err)
{
    int rc = send_points(sink, err);
    if (rc == 0 && sink->refusal.message[0])
        return jm_fail(err, -EREMOTEIO, "%s", sink->refusal.message);
    return rc;
}

int jm_guest_sink_add(struct jm_guest_sink *sink, const struct jm_sink_series *series,
                      struct jm_error *err)
{
    if (!sink->state) {
        int rc = jm_guest_enter(err);
        if (rc < 0)
            return rc;
        rc = sink->kind->create(&sink->setup, &sink->state, err);
        jm_guest_leave();
        if (rc < 0)
            return rc;
    }
    size_t before = sink->points.size;
    int rc = sink->kind->add(sink->state, series, &sink->points);
    if (rc < 0)
        return jm_fail(err, rc, "cannot send %s: %s", series->name, strerror(-rc));
    sink->count += sink->points.size > before;
    return sink->count == sink->kind->max_points ? send_points(sink, err) : 0;
}
