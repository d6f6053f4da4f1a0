/* A GPU whose clock was held down while the job used it. Most GPUs under full load sit at their
 * power cap, so that counts only where the clock is far below its peers' or its highest. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/causes/gpus.h"

#define MIN_BELOW_PEERS 0.1

struct peers {
    const char *name; /* Of the model. */
    double clock;     /* The median; NAN with fewer than two. */
};

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct peers find_peers(struct json_object *gpus)
{
    struct peers peers = {jm_json_text_or(jm_json_at(gpus, 0), "name", ""), NAN};
    double *clocks = calloc(jm_json_length(gpus) + 1, sizeof *clocks);
    size_t count = 0;
    for (size_t i = 0; clocks && i < jm_json_length(gpus); i++) {
        struct json_object *gpu = jm_json_at(gpus, i);
        clocks[count] = jm_json_number(gpu, "busy_clock_hertz");
        count += clocks[count] > 0 && strcmp(jm_json_text_or(gpu, "name", ""), peers.name) == 0;
    }
    if (count > 1) {
        qsort(clocks, count, sizeof *clocks, by_value);
        peers.clock = clocks[count / 2];
    }
    free(clocks);
    return peers;
}

/* The reason that held for longest. */
static jm_json_member main_reason(struct json_object *gpu)
{
    jm_json_member found = NULL;
    double most = 0;
    for (jm_json_member each = jm_json_first(jm_json_get(gpu, "throttled_seconds")); each;
         each = each->next) {
        /* The power cap is often on beside a graver reason. */
        double seconds = jm_json_number(jm_json_value(each), NULL) /
                         (strcmp(jm_json_key(each), "power_cap") ? 1 : 100);
        if (seconds > most) {
            most = seconds;
            found = each;
        }
    }
    return found;
}

static double below_peers(struct json_object *gpu, const struct peers *peers)
{
    double below = 1 - jm_json_number(gpu, "busy_clock_hertz") / peers->clock;
    return below >= MIN_BELOW_PEERS && strcmp(jm_json_text_or(gpu, "name", ""), peers->name) == 0
               ? below
               : 0;
}

static double loss(struct json_object *gpu, const void *peers)
{
    if (!main_reason(gpu))
        return 0;
    double behind = below_peers(gpu, peers) * jm_json_number(gpu, "used_seconds");
    return behind > 0 ? behind : jm_json_number(gpu, "slowed_seconds");
}

static void describe(struct json_object *gpu, const void *context, struct jm_finding *finding)
{
    const struct peers *peers = context;
    jm_json_member reason = main_reason(gpu);
    const char *key = jm_json_key(reason), *by = "its hardware",
               *advice = "Have its cooling and power supply checked.";
    if (strstr(key, "thermal")) {
        by = "heat";
        advice = "Have its cooling checked, and leave that node out until then.";
    } else if (strcmp(key, "power_brake") == 0) {
        by = "the power brake";
        advice = "Have the node's power supply checked, and leave it out until then.";
    } else if (strcmp(key, "power_cap") == 0 || strstr(key, "clocks")) {
        by = strstr(key, "clocks") ? "a setting of its clocks" : "its power cap";
        advice = "Compare its settings with nvidia-smi -q -d POWER,CLOCK, and have them raised.";
    }
    struct jm_buffer *evidence = &finding->evidence;
    jm_tell_gpu(gpu, &finding->title);
    jm_buffer_printf(&finding->title, " was throttled by %s", by);
    jm_buffer_printf(evidence, "%s for %s", jm_buffer_text(&finding->title),
                     jm_duration(jm_json_number(jm_json_value(reason), NULL)).text);
    if (strstr(key, "thermal") && jm_json_number(gpu, "peak_temperature_celsius") > 0)
        jm_buffer_printf(evidence, ", at up to %.0f C",
                         jm_json_number(gpu, "peak_temperature_celsius"));
    jm_buffer_add_char(evidence, '.');
    bool by_peers = below_peers(gpu, peers) > 0;
    double clock = jm_json_number(gpu, "busy_clock_hertz"),
           usual = by_peers ? peers->clock : jm_json_number(gpu, "max_clock_hertz");
    if (clock > 0 && usual > 0)
        jm_buffer_printf(evidence, " When busy it ran at %s MHz, against %s %s.",
                         jm_amount(round(clock / 1e6)).text,
                         by_peers ? "the median's" : "its highest of",
                         jm_amount(round(usual / 1e6)).text);
    jm_buffer_add(&finding->advice, advice);
    jm_finding_add_series(finding, JM_SERIES_JOB_GPU "busy_clock_hertz");
    jm_finding_add_series(finding, JM_SERIES_JOB_GPU "temperature_celsius");
}

void jm_find_gpu_throttled(const struct jm_case *c, struct jm_findings *out)
{
    struct peers peers = find_peers(c->gpus);
    jm_find_slow_gpus(c, JM_CAUSE_GPU_THROTTLED, loss, describe, &peers, out);
}
