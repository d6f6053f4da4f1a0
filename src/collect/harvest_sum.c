#include "collect/harvest_sum.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static void clear_rank(struct jm_rank_mpi *rank)
{
    rank->time = (struct jm_call_time){0};
    for (size_t i = 0; i < rank->call_count; i++) {
        rank->calls[i].calls = rank->calls[i].seconds = 0;
        rank->calls[i].bytes = NAN;
    }
}

static void clear_series(struct jm_series *series)
{
    if (series->kind != JM_HISTOGRAM) {
        jm_series_reset(series);
        return;
    }
    series->histogram.sum = 0;
    for (size_t i = 0; i < series->histogram.bucket_count; i++)
        series->histogram.buckets[i].count = 0;
}

void jm_sum_clear(struct jm_tally *tally)
{
    for (size_t i = 0; i < tally->series.count; i++)
        clear_series(tally->series.items[i]);
    for (size_t i = 0; i < tally->rank_count; i++)
        clear_rank(&tally->ranks[i]);
}

/* Large values from several processes may overflow, and JSON has no infinity. */
static void keep_finite(struct jm_series *series)
{
    double *sum = series->kind == JM_COUNTER ? &series->total
                  : series->kind == JM_GAUGE ? &series->gauge.sum
                                             : &series->histogram.sum;
    *sum = jm_add_finite(*sum, 0);
}

static int add_histogram(struct jm_histogram *histogram, const struct jm_value *value)
{
    const struct jm_definition *definition = &value->definition;
    histogram->sum += value->sum;
    for (size_t i = 0; i <= definition->bound_count; i++) {
        double upper = i < definition->bound_count ? definition->bounds[i] : INFINITY;
        if (i < histogram->bucket_count && histogram->buckets[i].upper == upper)
            histogram->buckets[i].count += value->buckets[i];
        else if (jm_histogram_add(histogram, upper, value->buckets[i]) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Past the limit, finds only those that are there. */
static int find_series(struct jm_series_set *set, enum jm_series_kind kind, const char *key,
                       const char *help, struct jm_series **out)
{
    bool full = set->count >= JM_HARVEST_SERIES_MAX;
    *out = full ? jm_series_find(set, kind, key) : jm_series_get(set, kind, key, help);
    return *out ? 0 : full ? -E2BIG : -ENOMEM;
}

static int add_value(struct jm_series_set *set, const struct jm_value *value,
                     struct jm_steady_clock clock)
{
    const struct jm_definition *definition = &value->definition;
    enum jm_series_kind kind = definition->kind == JM_VALUE_COUNTER ? JM_COUNTER
                               : definition->kind == JM_VALUE_GAUGE ? JM_GAUGE
                                                                    : JM_HISTOGRAM;
    /* A gauge that was never set has nothing to show. */
    if (kind == JM_GAUGE && value->count == 0)
        return 0;
    struct jm_series *series;
    int rc = find_series(set, kind, definition->key, definition->help, &series);
    if (rc < 0)
        return rc;
    if (kind == JM_COUNTER)
        series->total += value->sum;
    else if (kind == JM_GAUGE)
        jm_gauge_merge(&series->gauge,
                       &(struct jm_gauge){value->last, jm_steady_seconds(clock, value->last_ns),
                                          value->min, value->max, value->sum, value->count});
    else
        rc = add_histogram(&series->histogram, value);
    keep_finite(series);
    return rc;
}

/* `hint` spares a search that would make a thousand ranks cost a million steps. */
static int add_rank(struct jm_tally *tally, const struct jm_rank_mpi *from, size_t *hint)
{
    bool known = *hint < tally->rank_count &&
                 memcmp(&tally->ranks[*hint].place, &from->place, sizeof from->place) == 0;
    struct jm_rank_mpi *rank = known ? &tally->ranks[*hint] : jm_tally_rank(tally, from->place);
    if (!rank)
        return -ENOMEM;
    *hint = (size_t)(rank - tally->ranks);
    return jm_rank_mpi_merge(rank, from);
}

int jm_sum_add_source(struct jm_tally *tally, struct jm_harvest_source *source,
                      struct jm_steady_clock clock)
{
    int worst = source->mpi.call_count ? add_rank(tally, &source->mpi, &source->rank_hint) : 0;
    for (size_t i = 0; i < source->values.series_count; i++) {
        int rc = add_value(&tally->series, source->values.series[i], clock);
        worst = worst == -ENOMEM || rc == 0 ? worst : rc;
    }
    for (size_t i = 0; i < source->io.series.count; i++) {
        const struct jm_series *from = source->io.series.items[i];
        struct jm_series *into;
        int rc = find_series(&tally->series, from->kind, from->key, from->help, &into);
        rc = rc < 0 ? rc : jm_series_merge(into, from);
        worst = worst == -ENOMEM || rc == 0 ? worst : rc;
    }
    return worst;
}

int jm_sum_add_tally(struct jm_tally *tally, const struct jm_tally *from)
{
    for (size_t i = 0; i < from->rank_count; i++) {
        size_t hint = i;
        if (add_rank(tally, &from->ranks[i], &hint) < 0)
            return -ENOMEM;
    }
    return jm_series_set_merge(&tally->series, &from->series);
}

static int set_total(struct jm_tally *tally, const char *family, const char *help,
                     const char *function, double total)
{
    if (isnan(total))
        return 0;
    char key[64 + JM_CALL_NAME_SIZE];
    stpcpy(stpcpy(stpcpy(stpcpy(key, family), "{function=\""), function), "\"}");
    struct jm_series *series = jm_series_get(&tally->series, JM_COUNTER, key, help);
    if (!series)
        return -ENOMEM;
    series->total = total;
    return 0;
}

int jm_sum_finish(struct jm_tally *tally, struct jm_rank_mpi *functions)
{
    clear_rank(functions);
    for (size_t i = 0; i < tally->rank_count; i++)
        if (jm_rank_mpi_merge(functions, &tally->ranks[i]) < 0)
            return -ENOMEM;
    for (size_t i = 0; i < functions->call_count; i++) {
        const struct jm_call *call = &functions->calls[i];
        if (set_total(tally, "jobmeter_mpi_calls_total", "MPI calls", call->name, call->calls) <
                0 ||
            set_total(tally, "jobmeter_mpi_seconds_total", "Time in MPI calls", call->name,
                      call->seconds) < 0 ||
            set_total(tally, "jobmeter_mpi_bytes_total", "Bytes handed to MPI calls", call->name,
                      call->bytes) < 0)
            return -ENOMEM;
    }
    return 0;
}
