/* Each rank's time inside training steps, from the counters of the PyTorch hooks. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "report/training.h"

static void put_times(struct json_object *value, const struct jm_series_set *series, double rank)
{
    static const char *const members[] = {"step_compute_seconds", "step_wait_seconds",
                                          "step_data_seconds"};
    for (size_t i = 0; i < JM_COUNT(members); i++) {
        char key[96];
        snprintf(key, sizeof key, "jobmeter_%s_total{rank=\"%.0f\"}", members[i], rank);
        const struct jm_series *counter = jm_series_find(series, JM_COUNTER, key);
        if (counter)
            jm_json_put_seconds(value, members[i], counter->total);
    }
}

/* NAN unless the series is a rank's computing time. */
static double computing_rank(const struct jm_series *series)
{
    static const char prefix[] = "jobmeter_step_compute_seconds_total{rank=\"";
    if (series->kind != JM_COUNTER || !jm_starts_with(series->key, prefix))
        return NAN;
    char *end = NULL;
    long rank = strtol(series->key + strlen(prefix), &end, 10);
    return strcmp(end, "\"}") == 0 ? (double)rank : NAN;
}

static void put_extreme(struct json_object *spread, const char *key,
                        const struct jm_series_set *series, const struct jm_series *counter)
{
    struct json_object *value = jm_json_put_object(spread, key);
    jm_json_put_number(value, "rank", computing_rank(counter));
    put_times(value, series, computing_rank(counter));
}

void jm_put_step_times(struct json_object *report, const struct jm_series_set *series)
{
    const struct jm_series *least = NULL, *most = NULL;
    for (size_t i = 0; i < series->count; i++) {
        const struct jm_series *counter = series->items[i];
        if (isnan(computing_rank(counter)))
            continue;
        least = !least || counter->total < least->total ? counter : least;
        most = !most || counter->total >= most->total ? counter : most;
    }
    struct json_object *ranks = jm_json_get(report, "ranks");
    for (size_t i = 0; i < jm_json_length(ranks); i++)
        put_times(jm_json_at(ranks, i), series, jm_json_number(jm_json_at(ranks, i), "rank"));
    if (least == most)
        return;
    struct json_object *spread = jm_json_put_object(report, "step_spread");
    put_extreme(spread, "least", series, least);
    put_extreme(spread, "most", series, most);
}
