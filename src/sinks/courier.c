#include "sinks/courier.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "loop/log.h"

#define FIRST_PAUSE_SECONDS 0.25
#define LONGEST_PAUSE_SECONDS 10.0
#define RETRY_AFTER_SECONDS_MAX 300.0
#define REPLY_BYTES_MAX ((size_t)1 << 20)

struct jm_courier {
    struct jm_courier_spec spec;
    struct jm_call_in_flight *call;
    struct jm_watch *timer;
    double pause_seconds; /* The last one; 0 while all is well. */
    bool pausing;
    char url[];
};

static void on_pause_over(void *context)
{
    struct jm_courier *courier = context;
    courier->pausing = false;
    jm_courier_poll(courier);
}

int jm_courier_create(const struct jm_courier_spec *spec, struct jm_courier **out)
{
    size_t size = strlen(spec->url) + 1;
    struct jm_courier *courier = calloc(1, sizeof *courier + size);
    if (!courier || !(courier->timer = jm_watch_timer(spec->loop, on_pause_over, courier))) {
        free(courier);
        return -ENOMEM;
    }
    courier->spec = *spec;
    courier->spec.url = memcpy(courier->url, spec->url, size);
    *out = courier;
    return 0;
}

void jm_courier_destroy(struct jm_courier *courier)
{
    if (!courier)
        return;
    jm_http_cancel(courier->call);
    jm_watch_destroy(courier->timer);
    free(courier);
}

static enum jm_delivery outcome_of(const struct jm_response *response)
{
    int status = response->status;
    if (response->code < 0 || status == 408 || status == 429 || status >= 500)
        return JM_DELIVERY_FAILED;
    return status / 100 == 2 ? JM_DELIVERED : JM_DELIVERY_REFUSED;
}

static void pause_after(struct jm_courier *courier, const struct jm_response *response)
{
    const char *receiver = courier->spec.receiver;
    if (courier->pause_seconds == 0 && response->code < 0)
        jm_log("cannot reach %s, and will try again: %s", receiver, response->error.message);
    else if (courier->pause_seconds == 0)
        jm_log("%s answered %d, and will be tried again", receiver, response->status);
    courier->pause_seconds =
        fmin(fmax(2 * courier->pause_seconds, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS);
    double seconds =
        fmin(fmax(courier->pause_seconds, response->retry_after_seconds), RETRY_AFTER_SECONDS_MAX);
    courier->pausing = true;
    jm_timer_set(courier->timer, llround(seconds * JM_NS_PER_SECOND));
}

static void on_response(void *context, struct jm_response *response)
{
    struct jm_courier *courier = context;
    courier->call = NULL;
    enum jm_delivery outcome = outcome_of(response);
    if (outcome == JM_DELIVERY_FAILED) {
        pause_after(courier, response);
    } else {
        if (outcome == JM_DELIVERY_REFUSED)
            jm_log_rarely("%s refused a message with %d: %.200s", courier->spec.receiver,
                          response->status, jm_buffer_text(&response->body));
        else if (courier->pause_seconds > 0)
            jm_log("%s answers again", courier->spec.receiver);
        courier->pause_seconds = 0;
    }
    courier->spec.settle(courier->spec.context, outcome);
    jm_courier_poll(courier);
}

void jm_courier_poll(struct jm_courier *courier)
{
    if (courier->call || courier->pausing)
        return;
    struct json_object *message = courier->spec.compose(courier->spec.context);
    const char *body =
        message ? json_object_to_json_string_ext(message, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL;
    if (body) {
        struct jm_fetch fetch = {
            .url = courier->url,
            .method = "POST",
            .headers = (const char *const[]){"Content-Type", "application/json", NULL},
            .body = body,
            .body_size = strlen(body),
            .max_bytes = REPLY_BYTES_MAX,
        };
        courier->call = jm_http_start(courier->spec.client, &fetch, on_response, courier);
    }
    json_object_put(message);
}
