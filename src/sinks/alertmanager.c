#include "sinks/alertmanager.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"

#define ALERTS_PATH "/api/v2/alerts"
/* An alert resolves by itself this many resends after the daemon fell silent... */
#define RESENDS_TO_EXPIRE 4
/* ...but outlasts a restart of the daemon. */
#define LEAST_LIFE_SECONDS 240.0

struct jm_alertmanager {
    struct jm_alertmanager_spec spec;
    struct jm_courier *courier;
    uint64_t sent_event, sending_event;
    int64_t resend_ns; /* When all open problems are due again. */
};

static void add_alert(struct json_object *alerts, struct json_object *problem, double end_time)
{
    /* The labels are an alert's identity, so readings go into annotations. */
    static const char *const labels[][2] = {
        {"alertname", "name"}, {"severity", "severity"}, {"node", "node"},   {"scope", "scope"},
        {"jobid", "job"},      {"series", "series"},     {"probe", "probe"},
    };
    static const char *const annotations[] = {"summary", "condition", "value", "end_reason"};
    struct json_object *alert = jm_json_put_object(alerts, NULL);
    struct json_object *into = jm_json_put_object(alert, "labels");
    for (size_t i = 0; i < JM_COUNT(labels); i++)
        jm_json_put_text(into, labels[i][0], jm_json_text(problem, labels[i][1]));
    into = jm_json_put_object(alert, "annotations");
    jm_json_put_text(into, "summary", jm_json_text(problem, "condition"));
    for (size_t i = 0; i < JM_COUNT(annotations); i++)
        jm_json_put_text(into, annotations[i],
                         json_object_get_string(jm_json_get(problem, annotations[i])));
    struct json_object *finding = jm_json_at(jm_json_get(problem, "findings"), 0);
    jm_json_put_text(into, "cause", jm_json_text(finding, "cause"));
    jm_json_put_text(into, "description", jm_json_text(finding, "evidence"));
    jm_json_put_text(into, "advice", jm_json_text(finding, "advice"));
    jm_json_put_time(alert, "startsAt", jm_json_number(problem, "start_time"));
    jm_json_put_time(alert, "endsAt", end_time);
}

static struct json_object *compose(void *context)
{
    struct jm_alertmanager *sink = context;
    const struct jm_problems *problems = sink->spec.problems;
    bool resend = problems->open_count > 0 && jm_monotonic_ns() >= sink->resend_ns;
    if (!resend && sink->sent_event == problems->last_event)
        return NULL;
    if (resend)
        sink->resend_ns = jm_monotonic_ns() + llround(sink->spec.resend_seconds * JM_NS_PER_SECOND);
    sink->sending_event = problems->last_event;
    double now = jm_unix_seconds();
    double life = fmax(RESENDS_TO_EXPIRE * sink->spec.resend_seconds, LEAST_LIFE_SECONDS);
    struct json_object *alerts = json_object_new_array();
    for (size_t i = 0; i < problems->count; i++) {
        const struct jm_problem *problem = problems->items[i];
        double end_time =
            problem->closing ? jm_json_number(problem->value, "end_time") : now + life;
        bool due =
            jm_problem_last_event(problem) > sink->sent_event || (resend && !problem->closing);
        /* One that closed longer ago has expired there by itself. */
        if (due && end_time > now - life)
            add_alert(alerts, problem->value, end_time);
    }
    if (jm_json_length(alerts) > 0)
        return alerts;
    json_object_put(alerts);
    sink->sent_event = sink->sending_event;
    return NULL;
}

static void settle(void *context, enum jm_delivery outcome)
{
    struct jm_alertmanager *sink = context;
    sink->spec.counts->failures += outcome != JM_DELIVERED;
    if (outcome == JM_DELIVERY_FAILED) {
        sink->resend_ns = 0; /* It forgets its alerts when it restarts. */
        return;
    }
    if (outcome == JM_DELIVERY_REFUSED)
        sink->spec.counts->dropped += sink->sending_event - sink->sent_event;
    sink->sent_event = sink->sending_event;
}

/* A server behind a proxy has a prefix before the API's path. */
static int add_endpoint(const char *given, struct jm_buffer *url, struct jm_error *err)
{
    int rc = jm_url_complete(given, "/", url, err);
    while (url->size > 0 && url->data[url->size - 1] == '/')
        jm_buffer_truncate(url, url->size - 1);
    if (!strstr(jm_buffer_text(url), ALERTS_PATH))
        jm_buffer_add(url, ALERTS_PATH);
    return rc;
}

int jm_alertmanager_create(const struct jm_alertmanager_spec *spec, struct jm_alertmanager **out,
                           struct jm_error *err)
{
    struct jm_buffer url = {0};
    struct jm_alertmanager *sink = calloc(1, sizeof *sink);
    int rc = add_endpoint(spec->url, &url, err);
    struct jm_courier_spec courier = {spec->loop, spec->client, url.data, "Alertmanager",
                                      compose,    settle,       sink};
    if (rc == 0 && (!sink || url.failed || jm_courier_create(&courier, &sink->courier) < 0))
        rc = jm_fail(err, -ENOMEM, "no memory for Alertmanager");
    jm_buffer_free(&url);
    if (rc != 0) {
        free(sink);
        return rc;
    }
    sink->spec = *spec;
    sink->spec.url = NULL;
    *out = sink;
    return 0;
}

void jm_alertmanager_destroy(struct jm_alertmanager *sink)
{
    if (sink)
        jm_courier_destroy(sink->courier);
    free(sink);
}

void jm_alertmanager_poll(struct jm_alertmanager *sink)
{
    jm_courier_poll(sink->courier);
}
