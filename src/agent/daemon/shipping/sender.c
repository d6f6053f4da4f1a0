/* A try passes between the sink's thread, which addresses the request and judges the reply, and the
 * loop, which posts it. */
#include "agent/daemon/shipping/sender.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "loop/log.h"

/* A pause runs from the start of a try, so no two tries start further apart than this. */
#define TIMEOUT_SECONDS 9.0
#define PAUSE_MIN_SECONDS 0.05
#define PAUSE_MAX_SECONDS 5.0
#define REPLY_BYTES_MAX (1 << 20)
#define QUOTED_BYTES_MAX 300
/* Each time that the oldest request has had so many suspect replies, one of the next few is tried.
 */
#define SUSPECT_TRIES 9
#define PROBED_PLACES 8
#define SUSPECT_NS_MAX (900 * JM_NS_PER_SECOND)

/* Of the oldest request. */
struct suspicion {
    uint64_t serial;
    unsigned replies;
    int64_t since_ns;
    bool probe_is_due;
    bool other_passed;
};

struct jm_sender {
    struct jm_sender_spec spec;
    struct jm_watch *timer;
    bool pausing, halted;
    double pause_seconds; /* 0 unless the last try failed. */
    struct suspicion suspicion;
    /* The present try. */
    const struct jm_queued_request *request;
    int64_t start_ns;
    bool probing, logged_in;
    struct jm_sink_call call;
    struct jm_call_in_flight *flight;
    struct jm_response response;
    struct jm_sink_judgement judgement;
    int code;
    struct jm_error error;
};

static void clear_call(struct jm_sender *sender)
{
    jm_buffer_free(&sender->call.url);
    jm_buffer_free(&sender->call.headers);
    jm_buffer_free(&sender->call.login_body);
    jm_buffer_free(&sender->response.body);
    sender->call.login = false;
    sender->response = (struct jm_response){.retry_after_seconds = NAN};
}

static void pause_after(struct jm_sender *sender, const char *why)
{
    const struct jm_sender_spec *spec = &sender->spec;
    if (sender->pause_seconds == 0 && !sender->halted)
        jm_log("%s: %s; keeping the samples and trying again", spec->sink->name, why);
    spec->counts->failures++;
    double longest = fmin(fmax(spec->period_seconds, PAUSE_MIN_SECONDS), PAUSE_MAX_SECONDS);
    sender->pause_seconds = fmin(fmax(2 * sender->pause_seconds, longest / 16), longest);
    double spent = (double)(jm_monotonic_ns() - sender->start_ns) / 1e9;
    double asked = fmin(fmax(sender->response.retry_after_seconds, 0), TIMEOUT_SECONDS - spent);
    double left = fmax(fmax(sender->pause_seconds - spent, asked), 0);
    sender->pausing = true;
    jm_timer_set(sender->timer, sender->suspicion.probe_is_due ? 0 : llround(left * 1e9));
    sender->request = NULL;
    jm_sink_queue_release(spec->queue);
    jm_sink_queue_save(spec->queue);
}

static void finish(struct jm_sender *sender, size_t lost, enum jm_drop_reason reason)
{
    const struct jm_sender_spec *spec = &sender->spec;
    size_t points = sender->request->item.points;
    lost = lost < points ? lost : points;
    spec->counts->dropped[reason] += lost;
    spec->counts->sent += points - lost;
    if (lost < points) {
        if (sender->pause_seconds > 0)
            jm_log("%s: the receiver takes samples again", spec->sink->name);
        spec->counts->success_time = jm_unix_seconds();
        sender->pause_seconds = 0;
    }
    sender->request = NULL;
    jm_sink_queue_remove_held(spec->queue);
}

/* Notes a suspect reply to the oldest request, and says whether to give that up. */
static bool is_poison(struct jm_sender *sender)
{
    struct suspicion *suspicion = &sender->suspicion;
    uint64_t serial = sender->request->item.serial;
    if (suspicion->replies == 0 || suspicion->serial != serial)
        *suspicion = (struct suspicion){.serial = serial, .since_ns = sender->start_ns};
    if (suspicion->other_passed || sender->start_ns - suspicion->since_ns > SUSPECT_NS_MAX)
        return true;
    suspicion->probe_is_due = ++suspicion->replies % SUSPECT_TRIES == 0 &&
                              jm_sink_queue_size(sender->spec.queue).requests > 1;
    return false;
}

static void quote_reply(struct jm_sender *sender)
{
    struct jm_buffer *body = &sender->response.body;
    jm_buffer_truncate(body, QUOTED_BYTES_MAX);
    while (body->size > 0 && strchr(" \r\n", body->data[body->size - 1]))
        jm_buffer_truncate(body, body->size - 1);
    jm_error_set(&sender->error, "the receiver answered %d%s%s", sender->response.status,
                 body->size ? ": " : "", jm_buffer_text(body));
}

static void settle(struct jm_sender *sender)
{
    const char *name = sender->spec.sink->name, *reply = sender->error.message;
    enum jm_sink_verdict verdict = sender->judgement.verdict;
    size_t lost = verdict == JM_SINK_ACCEPTED ? sender->judgement.rejected : SIZE_MAX;
    quote_reply(sender);
    if (verdict == JM_SINK_ACCEPTED || verdict == JM_SINK_REFUSED) {
        if (lost > 0)
            jm_log_rarely("%s: dropped samples, as %s", name, reply);
        sender->suspicion.other_passed = sender->probing;
        finish(sender, lost, JM_DROP_REFUSED);
    } else if (verdict == JM_SINK_SUSPECT && !sender->probing && is_poison(sender)) {
        jm_log_rarely("%s: gave up a request that always fails: %s", name, reply);
        finish(sender, lost, JM_DROP_POISONED);
    } else {
        /* Time in which the receiver is away does not count against the request. */
        if (verdict == JM_SINK_LATER)
            sender->suspicion.replies = 0;
        pause_after(sender, reply);
    }
}

static void run_on_thread(struct jm_sender *sender, jm_callback *work, jm_callback *done)
{
    if (jm_queue_submit(sender->spec.thread, work, done, sender) < 0)
        pause_after(sender, "cannot start its thread");
}

static void address(void *context)
{
    struct jm_sender *sender = context;
    clear_call(sender);
    struct jm_sink_call *call = &sender->call;
    sender->code = sender->spec.sink->address(sender->spec.state, call, &sender->error);
    if (sender->code >= 0 && (call->url.failed || call->headers.failed || call->login_body.failed))
        sender->code = jm_fail(&sender->error, -ENOMEM, "no memory");
    if (sender->code >= 0 && call->login && sender->logged_in)
        sender->code = jm_fail(&sender->error, -EACCES, "the login gave nothing that lasts");
}

static void log_in(void *context)
{
    struct jm_sender *sender = context;
    sender->logged_in = true;
    sender->code = sender->spec.sink->log_in(sender->spec.state, &sender->response, &sender->error);
    if (sender->code >= 0)
        address(sender);
}

static void judge(void *context)
{
    struct jm_sender *sender = context;
    sender->judgement = sender->spec.sink->judge(sender->spec.state, &sender->response,
                                                 sender->request->item.points);
}

static void on_judged(void *context)
{
    settle(context);
    jm_sender_poll(context);
}

static void on_addressed(void *context);

static void on_reply(void *context, struct jm_response *response)
{
    struct jm_sender *sender = context;
    sender->flight = NULL;
    if (response->code < 0) {
        sender->suspicion.replies = 0;
        pause_after(sender, response->error.message);
        return;
    }
    sender->response = *response;
    response->body = (struct jm_buffer){0};
    if (sender->call.login) {
        run_on_thread(sender, log_in, on_addressed);
    } else if (sender->spec.sink->judge) {
        run_on_thread(sender, judge, on_judged);
    } else {
        sender->judgement = (struct jm_sink_judgement){jm_sink_verdict_for(response->status), 0};
        on_judged(sender);
    }
}

static void on_addressed(void *context)
{
    struct jm_sender *sender = context;
    const struct jm_sink_call *call = &sender->call;
    if (sender->halted)
        return;
    if (sender->code < 0) {
        pause_after(sender, sender->error.message);
        return;
    }
    const char *headers[2 * JM_SINK_HEADERS_MAX + 1] = {0};
    for (size_t i = 0, at = 0; i < (size_t)2 * JM_SINK_HEADERS_MAX && at < call->headers.size;
         i++) {
        headers[i] = call->headers.data + at;
        at += strlen(headers[i]) + 1;
    }
    const struct jm_buffer *body = call->login ? &call->login_body : &sender->request->body;
    struct jm_fetch fetch = {.url = jm_buffer_text(&call->url),
                             .method = "POST",
                             .headers = headers,
                             .ca_file = sender->spec.ca_file,
                             .body = body->data,
                             .body_size = body->size,
                             .timeout_ns = llround(TIMEOUT_SECONDS * 1e9),
                             .max_bytes = REPLY_BYTES_MAX};
    if (!(sender->flight = jm_http_start(sender->spec.client, &fetch, on_reply, sender)))
        pause_after(sender, "no memory");
}

static bool is_too_old(const struct jm_sender *sender)
{
    double limit = sender->spec.sink->max_age_seconds;
    return limit > 0 && jm_unix_seconds() - (double)sender->request->item.time_ms / 1e3 > limit;
}

void jm_sender_poll(struct jm_sender *sender)
{
    struct suspicion *suspicion = &sender->suspicion;
    while (!sender->request && !sender->pausing && !sender->halted) {
        sender->probing = suspicion->probe_is_due;
        size_t place =
            sender->probing ? 1 + (suspicion->replies / SUSPECT_TRIES - 1) % PROBED_PLACES : 0;
        if (!(sender->request = jm_sink_queue_hold(sender->spec.queue, place)))
            return;
        suspicion->probe_is_due = false;
        if (is_too_old(sender)) {
            finish(sender, SIZE_MAX, JM_DROP_TOO_OLD);
            continue;
        }
        sender->start_ns = jm_monotonic_ns();
        sender->logged_in = false;
        run_on_thread(sender, address, on_addressed);
    }
}

void jm_sender_hurry(struct jm_sender *sender)
{
    jm_timer_set(sender->timer, -1);
    sender->pausing = false;
    jm_sender_poll(sender);
}

static void on_timer(void *context)
{
    jm_sender_hurry(context);
}

bool jm_sender_is_pausing(const struct jm_sender *sender)
{
    return sender->pausing;
}

void jm_sender_halt(struct jm_sender *sender)
{
    sender->halted = true;
    jm_http_cancel(sender->flight);
    sender->flight = NULL;
}

int jm_sender_create(const struct jm_sender_spec *spec, struct jm_sender **out)
{
    struct jm_sender *sender = *out = calloc(1, sizeof *sender);
    if (!sender)
        return -ENOMEM;
    sender->spec = *spec;
    sender->timer = jm_watch_timer(spec->loop, on_timer, sender);
    return sender->timer ? 0 : -ENOMEM;
}

void jm_sender_destroy(struct jm_sender *sender)
{
    if (!sender)
        return;
    jm_sender_halt(sender);
    clear_call(sender);
    jm_watch_destroy(sender->timer);
    free(sender);
}
