#include "metrics/trace.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "job/usage.h"

enum {
    NUMBER_BYTES = 9,
    COLUMN_BYTES = 5, /* Lengths and position. */
};

void jm_trace_columns_free(struct jm_trace_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        free(columns->items[i]);
    free(columns->items);
    jm_map_free(&columns->index);
    *columns = (struct jm_trace_columns){0};
}

static bool is_process_usage(const char *key, size_t size)
{
#define X(field, series, help) {series, sizeof(series) - 1},
    static const struct {
        const char *key;
        size_t size;
    } usage[] = {JM_USAGE_FIELDS(X) X(, "jobmeter_rss_bytes", )};
#undef X
    for (size_t i = 0; i < JM_COUNT(usage); i++)
        if (usage[i].size == size && memcmp(usage[i].key, key, size) == 0)
            return true;
    return false;
}

static size_t shared_with_last(const struct jm_trace_columns *columns, const char *name,
                               size_t size)
{
    if (columns->count == 0)
        return 0;
    const struct jm_trace_column *last = columns->items[columns->count - 1];
    size_t shared = 1;
    while (shared < size && shared < last->name_size && name[shared] == last->name[shared])
        shared++;
    /* The kind is stored apart, so neighbours of different kinds still share their keys. */
    return shared - 1;
}

int jm_trace_column(struct jm_trace_columns *columns, const char *name, size_t name_size)
{
    struct jm_trace_column *column = jm_map_get(&columns->index, name, name_size);
    if (column)
        return (int)column->index;
    size_t shared = shared_with_last(columns, name, name_size);
    size_t numbers = name[0] == JM_TRACE_GAUGE ? 3 : 1;
    size_t bytes = columns->bytes + COLUMN_BYTES + name_size - shared + numbers * NUMBER_BYTES;
    if (name_size > JM_TRACE_NAME_MAX ||
        (bytes > columns->max_bytes && !is_process_usage(name + 1, name_size - 1))) {
        columns->left_out = true;
        return -ENOSPC;
    }
    if (!(column = calloc(1, sizeof *column + name_size + 1)))
        return -ENOMEM;
    column->index = (uint32_t)columns->count;
    column->name_size = (uint32_t)name_size;
    column->shared_size = (uint32_t)shared;
    memcpy(column->name, name, name_size);
    struct jm_trace_column **item = JM_ARRAY_PUSH(columns->items, columns->count);
    if (!item || jm_map_put(&columns->index, column->name, name_size, column) < 0) {
        columns->count -= item != NULL;
        free(column);
        return -ENOMEM;
    }
    *item = column;
    columns->bytes = bytes;
    return (int)column->index;
}

struct jm_trace_value jm_trace_value_of(double value, double weight)
{
    return (struct jm_trace_value){value, value, value, weight};
}

void jm_trace_gauge_merge(struct jm_trace_value *into, const struct jm_trace_value *from)
{
    if (isnan(from->value))
        return;
    if (isnan(into->value)) {
        *into = *from;
        return;
    }
    into->min = from->min < into->min ? from->min : into->min;
    into->max = from->max > into->max ? from->max : into->max;
    into->weight += from->weight;
    /* In this form a steady value stays exact. */
    double mean = into->value + (from->value - into->value) * (from->weight / into->weight);
    if (mean >= into->min && mean <= into->max)
        into->value = mean;
    else if (!isfinite(into->value))
        into->value = from->value;
}

void jm_trace_sample_free(struct jm_trace_sample *sample)
{
    free(sample->values);
    *sample = (struct jm_trace_sample){0};
}

double jm_trace_sample_weight(const struct jm_trace_sample *sample)
{
    return sample->time_ms > sample->start_ms ? (double)(sample->time_ms - sample->start_ms) : 1;
}

int jm_trace_sample_grow(struct jm_trace_sample *sample, size_t count)
{
    while (sample->count < count) {
        struct jm_trace_value *value = JM_ARRAY_PUSH(sample->values, sample->count);
        if (!value)
            return -ENOMEM;
        *value = jm_trace_value_of(NAN, 0);
    }
    return 0;
}

int jm_trace_sample_copy(struct jm_trace_sample *to, const struct jm_trace_sample *from)
{
    if (jm_trace_sample_grow(to, from->count) < 0)
        return -ENOMEM;
    if (from->count)
        memcpy(to->values, from->values, from->count * sizeof *to->values);
    to->count = from->count;
    to->start_ms = from->start_ms;
    to->time_ms = from->time_ms;
    return 0;
}

int jm_trace_sample_merge(struct jm_trace_sample *into, const struct jm_trace_sample *later,
                          const struct jm_trace_columns *columns)
{
    if (jm_trace_sample_grow(into, later->count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < later->count; i++) {
        if (jm_trace_is_gauge(columns->items[i]))
            jm_trace_gauge_merge(&into->values[i], &later->values[i]);
        else if (!isnan(later->values[i].value))
            into->values[i] = later->values[i];
    }
    into->time_ms = later->time_ms;
    return 0;
}

int64_t jm_trace_slot(struct jm_trace_grid grid, int64_t time_ms)
{
    if (time_ms <= grid.origin_ms)
        return 0;
    /* Slots end halfway between ticks, so a tick that is a little late stays in its own. */
    int64_t elapsed = time_ms - grid.origin_ms - JM_TRACE_BASE_PERIOD_MS / 2;
    return elapsed <= 0 ? 1 : (elapsed + grid.period_ms - 1) / grid.period_ms;
}
