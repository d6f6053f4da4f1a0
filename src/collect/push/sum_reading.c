/* A job's sums, and the total, as native series. */
#include <errno.h>
#include <math.h>

#include "base/text.h"
#include "collect/push/cells.h"
#include "collect/push/groups.h"

struct target {
    struct jm_series_set *set;
    struct jm_buffer name, key;
    int rc;
};

/* The series' key, under the first `name_size` bytes of its name and then `suffix`. */
static const char *key_of(struct target *target, const struct jm_gw_series *series,
                          size_t name_size, const char *suffix)
{
    struct jm_label labels[JM_LABELS_MAX];
    size_t count = 0;
    for (struct jm_gw_bytes rest = jm_gw_labels(series); jm_gw_next_label(&rest, &labels[count]);)
        count++;
    jm_buffer_truncate(&target->name, 0);
    jm_buffer_append(&target->name, series->family->name, name_size);
    jm_buffer_add(&target->name, suffix);
    jm_buffer_truncate(&target->key, 0);
    jm_add_series_key(&target->key, jm_buffer_text(&target->name), labels, count);
    return jm_buffer_text(&target->key);
}

/* NULL without memory, or for a key that is too long for a set. */
static struct jm_series *get(struct target *target, enum jm_series_kind kind,
                             const struct jm_gw_series *series, const char *suffix)
{
    /* Each further try would fail as well, and slowly. */
    if (target->rc < 0)
        return NULL;
    const char *key = key_of(target, series, strlen(series->family->name), suffix);
    if (target->key.size > JM_SERIES_KEY_MAX)
        return NULL;
    const struct jm_gw_text *help = series->family->help;
    struct jm_series *found = NULL;
    if (!target->name.failed && !target->key.failed)
        found = jm_series_get(target->set, kind, key, help ? help->text : NULL);
    if (!found)
        target->rc = -ENOMEM;
    return found;
}

static void add_counter(struct target *target, const struct jm_gw_series *series,
                        const char *suffix, double value)
{
    struct jm_series *counter = get(target, JM_COUNTER, series, suffix);
    if (counter)
        counter->total += value;
}

static void add_histogram(struct target *target, const struct jm_gw_series *series,
                          const struct jm_gw_sum *sums)
{
    struct jm_series *found = get(target, JM_HISTOGRAM, series, "");
    if (!found)
        return;
    found->histogram.sum += sums[JM_GW_SUM].high;
    for (size_t i = 0; i < series->point_count; i++)
        if (jm_histogram_add(&found->histogram, jm_gw_bounds(series)[i],
                             sums[JM_GW_POINTS + i].high) < 0)
            target->rc = -ENOMEM;
    if (jm_histogram_add(&found->histogram, INFINITY, sums[JM_GW_COUNT].high) < 0)
        target->rc = -ENOMEM;
}

/* Does nothing for a gauge. */
static void add_cumulative(struct target *target, const struct jm_gw_series *series,
                           const struct jm_gw_sum *sums)
{
    if (series->role == JM_GW_COUNTER) {
        add_counter(target, series, "", sums->high);
    } else if (series->type == JM_METRIC_HISTOGRAM) {
        add_histogram(target, series, sums);
    } else if (series->type == JM_METRIC_SUMMARY) {
        if (series->flags & JM_GW_HAS_SUM)
            add_counter(target, series, "_sum", sums[JM_GW_SUM].high);
        if (series->flags & JM_GW_HAS_COUNT)
            add_counter(target, series, "_count", sums[JM_GW_COUNT].high);
    }
}

/* Clients send x_created, a time, beside a counter, histogram or summary x. Times have no sum. The
 * target must already have its cumulative series. */
static bool is_creation_time(struct target *target, const struct jm_gw_series *series)
{
    static const char suffix[] = "_created";
    if (!jm_ends_with(series->family->name, suffix))
        return false;
    size_t size = strlen(series->family->name) - strlen(suffix);
    return jm_series_find(target->set, JM_COUNTER, key_of(target, series, size, "_total")) ||
           jm_series_find(target->set, JM_COUNTER, key_of(target, series, size, "_count")) ||
           jm_series_find(target->set, JM_HISTOGRAM, key_of(target, series, size, ""));
}

static void add_gauge(struct target *target, const struct jm_gw_series *series,
                      struct jm_gauge gauge)
{
    struct jm_series *found =
        is_creation_time(target, series) ? NULL : get(target, JM_GAUGE, series, "");
    if (found)
        jm_gauge_merge(&found->gauge, &gauge);
}

static void add_job_gauge(struct target *target, const struct jm_gw_job *job,
                          struct jm_gw_cell *cell)
{
    const struct jm_gw_history *history = jm_gw_history_of(cell);
    if (job->ended ? history->count == 0 : history->sharers == 0)
        return;
    double last = job->ended ? history->last : cell->sums->high;
    add_gauge(target, cell->series,
              (struct jm_gauge){.last = last,
                                .last_time = job->shown.last_time,
                                .min = last < history->min ? last : history->min,
                                .max = last > history->max ? last : history->max,
                                .sum = history->sum,
                                .count = (double)history->count});
}

static int finish(struct target *target)
{
    jm_buffer_free(&target->name);
    jm_buffer_free(&target->key);
    return target->rc;
}

int jm_gateway_add_job_sum(const struct jm_pushed_job *shown, struct jm_series_set *into)
{
    const struct jm_gw_job *job = jm_gw_job_of(shown);
    struct target target = {.set = into};
    for (struct jm_gw_cell *cell = NULL; (cell = jm_gw_cell_next(&job->cells, cell));)
        add_cumulative(&target, cell->series, cell->sums);
    for (struct jm_gw_cell *cell = NULL; (cell = jm_gw_cell_next(&job->cells, cell));)
        if (cell->series->role == JM_GW_GAUGE)
            add_job_gauge(&target, job, cell);
    return finish(&target);
}

int jm_gateway_add_total(const struct jm_gateway *gateway, struct jm_series_set *into)
{
    double time = 0;
    for (const struct jm_gw_job *job = gateway->running.first; job; job = job->next)
        if (job->started && job->shown.last_time > time)
            time = job->shown.last_time;
    struct target target = {.set = into};
    const struct jm_gw_series *series = NULL;
    while ((series = jm_gw_table_next(&gateway->series, series)))
        add_cumulative(&target, series, series->totals);
    while ((series = jm_gw_table_next(&gateway->series, series))) {
        if (series->role == JM_GW_GAUGE && series->sharers > 0) {
            double now = series->totals->high;
            add_gauge(&target, series, (struct jm_gauge){now, time, now, now, now, 1});
        }
    }
    return finish(&target);
}
