#include "analysis/step_time.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static double total(const struct jm_series_set *series, const char *kind, int32_t rank)
{
    char key[96];
    snprintf(key, sizeof key, "jobmeter_step_%s_seconds_total{rank=\"%d\"}", kind, rank);
    const struct jm_series *counter = jm_series_find(series, JM_COUNTER, key);
    return counter ? counter->total : NAN;
}

struct jm_step_time jm_step_time_of(const struct jm_series_set *series, int32_t rank)
{
    double compute = total(series, "compute", rank);
    if (isnan(compute))
        return (struct jm_step_time){NAN, NAN, NAN, NAN};
    return (struct jm_step_time){compute, total(series, "data", rank), total(series, "wait", rank),
                                 total(series, "held", rank)};
}

int32_t jm_step_series_rank(const struct jm_series *series)
{
    static const char prefix[] = "jobmeter_step_compute_seconds_total{rank=\"";
    if (series->kind != JM_COUNTER || !jm_starts_with(series->key, prefix))
        return -1;
    char *end = NULL;
    long rank = strtol(series->key + strlen(prefix), &end, 10);
    return strcmp(end, "\"}") == 0 && rank >= 0 && rank <= INT32_MAX ? (int32_t)rank : -1;
}
