/* A service waits for a CPU: others have it, or its cgroup's quota has run out. */
#include <math.h>

#include "analysis/probes/rules.h"
#include "formats/units.h"

#define LEAST_WAIT 0.05   /* Seconds more each second. */
#define LEAST_STRETCH 1.4 /* Of the time that a piece of its work takes. */
#define LEAST_SHARE 0.5   /* Of the delay, that the waiting must be able to explain. */
#define RIVAL_CORES 0.15

static double rise_of(const struct jm_looks *looks, int port, const char *key)
{
    return jm_looks_service_rate(&looks->recent, port, key) -
           jm_looks_service_rate(&looks->usual, port, key);
}

static double stretch_of(const struct jm_look_list *list, int port)
{
    double waiting = jm_looks_service_rate(list, port, "wait_seconds");
    return 1 + waiting / fmax(jm_looks_service_rate(list, port, "cpu_seconds"), 1e-3);
}

bool jm_service_is_starved(const struct jm_looks *looks, int port)
{
    return rise_of(looks, port, "wait_seconds") >= LEAST_WAIT &&
           stretch_of(&looks->recent, port) >= LEAST_STRETCH * stretch_of(&looks->usual, port);
}

/* One that two looks agree on, since any process is busy now and then. Else NULL. */
static struct json_object *steady_rival(const struct jm_look_list *list, int port)
{
    for (size_t i = 0; i < list->count; i++) {
        struct json_object *rival = jm_json_get(jm_look_service(list->items[i], port), "rival");
        for (size_t j = i + 1; j < list->count; j++)
            if (jm_json_number(jm_json_get(jm_look_service(list->items[j], port), "rival"),
                               "pid") == jm_json_number(rival, "pid"))
                return rival;
    }
    return NULL;
}

void jm_probe_judge_cpu(struct jm_probe_inquiry *inquiry)
{
    const struct jm_probe_case *problem = inquiry->problem;
    const struct jm_probe_place *place = inquiry->place;
    /* A GPU that is taken or full explains it better. */
    if (inquiry->blamed >= 0 || (problem->failing && !problem->timed_out) ||
        !jm_service_is_starved(place->looks, place->port))
        return;
    double wait = rise_of(place->looks, place->port, "wait_seconds");
    /* All that it waited from one check to the next is the most that a check can have waited. */
    if (wait * problem->interval_seconds < LEAST_SHARE * problem->delay_seconds)
        return;
    bool throttled = rise_of(place->looks, place->port, "throttled_seconds") >= LEAST_SHARE * wait;
    struct json_object *rival = steady_rival(&place->looks->recent, place->port);
    if (!throttled && !(jm_json_number(rival, "cores") >= RIVAL_CORES))
        return;
    struct jm_probe_blame blame = {.cause = throttled ? "cpu_throttled" : "cpu_contention",
                                   .scope = "host",
                                   .process = throttled ? NULL : rival};
    struct jm_figure share = jm_percent(1 - 1 / stretch_of(&place->looks->recent, place->port));
    struct jm_figure usual = jm_percent(1 - 1 / stretch_of(&place->looks->usual, place->port));
    jm_buffer_printf(&blame.state, "that waits for a CPU %s of the time (usually %s)", share.text,
                     usual.text);
    jm_buffer_printf(&blame.evidence,
                     "On %s, %s waits for a CPU %s of the time that it has work; while the probe "
                     "was well, %s. ",
                     place->host, inquiry->who, share.text, usual.text);
    if (throttled) {
        jm_buffer_printf(&blame.title, "A CPU quota holds back %s", inquiry->who);
        jm_buffer_add(&blame.state, ", as its cgroup's quota runs out");
        jm_buffer_add(&blame.evidence, "Its cgroup's quota runs out.");
        jm_buffer_add(&blame.advice, "Raise its CPU limit.");
    } else {
        struct jm_process_words other = jm_process_words(rival);
        jm_buffer_printf(&blame.title, "Another process took the CPU on %s: %s", place->host,
                         other.text);
        jm_buffer_printf(&blame.deed, "%s takes %s of a core", other.text,
                         jm_percent(jm_json_number(rival, "cores")).text);
        jm_buffer_printf(&blame.evidence, "On its cores, %s.", jm_buffer_text(&blame.deed));
        jm_buffer_printf(&blame.advice, "Stop %s, lower its priority, or pin it to other cores.",
                         other.text);
    }
    jm_probe_blame(inquiry, &blame);
}
