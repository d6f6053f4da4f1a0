/* Each rank's time inside training steps. */
#include <math.h>

#include "analysis/step_time.h"
#include "report/training.h"

static void put_times(struct json_object *value, const struct jm_series_set *series, int32_t rank)
{
    struct jm_step_time time = jm_step_time_of(series, rank);
    jm_json_put_seconds(value, "step_compute_seconds", time.compute);
    jm_json_put_seconds(value, "step_wait_seconds", time.wait);
    jm_json_put_seconds(value, "step_data_seconds", time.data);
}

static void put_extreme(struct json_object *spread, const char *key,
                        const struct jm_series_set *series, const struct jm_series *counter)
{
    struct json_object *value = jm_json_put_object(spread, key);
    jm_json_put_number(value, "rank", jm_step_series_rank(counter));
    put_times(value, series, jm_step_series_rank(counter));
}

void jm_put_step_times(struct json_object *report, const struct jm_series_set *series)
{
    const struct jm_series *least = NULL, *most = NULL;
    for (size_t i = 0; i < series->count; i++) {
        const struct jm_series *counter = series->items[i];
        if (jm_step_series_rank(counter) < 0)
            continue;
        least = !least || counter->total < least->total ? counter : least;
        most = !most || counter->total >= most->total ? counter : most;
    }
    struct json_object *ranks = jm_json_get(report, "ranks");
    for (size_t i = 0; i < jm_json_length(ranks); i++) {
        struct json_object *rank = jm_json_at(ranks, i);
        put_times(rank, series, (int32_t)fmax(jm_json_number(rank, "rank"), -1));
    }
    if (least == most)
        return;
    struct json_object *spread = jm_json_put_object(report, "step_spread");
    put_extreme(spread, "least", series, least);
    put_extreme(spread, "most", series, most);
}
