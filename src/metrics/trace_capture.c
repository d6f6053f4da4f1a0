/* A capture is a head, then for each series the size of its name, the name, and a double or a
 * struct jm_gauge. It never leaves memory, so it is in the machine's own layout. */
#include "metrics/trace_capture.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* Captures further apart than this have a gap between them. */
#define LONGEST_TICK_MS (JM_TRACE_BASE_PERIOD_MS * 5 / 2)

struct head {
    double time;
    size_t size;     /* Of the records. */
    int64_t span_ms; /* How long ago the capture before may be, beyond a tick, with no gap. */
};

struct jm_trace_memory {
    /* A gauge as last captured. `count` is 0 before that, and NAN if only its extremes are known.
     */
    double min;
    double max;
    double sum;
    double count;
    /* With `mends_falls`: a counter's last total in the file, and what is added to those since. */
    double recalled, carried;
    uint32_t next_column; /* The one that followed last time, which saves hashing its name. */
};

/* The suffix goes between the key's name and its labels. */
static void add_record(struct jm_buffer *batch, char kind, const char *key, const char *suffix,
                       const void *value, size_t value_size)
{
    size_t key_size = strlen(key), suffix_size = suffix ? strlen(suffix) : 0;
    size_t stem_size = suffix ? strcspn(key, "{") : key_size;
    uint16_t name_size = (uint16_t)(1 + key_size + suffix_size);
    size_t size = sizeof name_size + name_size + value_size;
    char *at = jm_buffer_reserve(batch, size);
    if (!at)
        return;
    at = mempcpy(at, &name_size, sizeof name_size);
    *at++ = kind;
    at = mempcpy(at, key, stem_size);
    if (suffix)
        at = mempcpy(mempcpy(at, suffix, suffix_size), key + stem_size, key_size - stem_size);
    memcpy(at, value, value_size);
    jm_buffer_commit(batch, size);
}

static void add_series(struct jm_buffer *batch, const struct jm_series *series)
{
    const char *key = series->key;
    if (series->kind == JM_COUNTER) {
        add_record(batch, JM_TRACE_COUNTER, key, NULL, &series->total, sizeof(double));
    } else if (series->kind == JM_HISTOGRAM) {
        double count = 0;
        for (size_t i = 0; i < series->histogram.bucket_count; i++)
            count += series->histogram.buckets[i].count;
        add_record(batch, JM_TRACE_COUNTER, key, "_count", &count, sizeof count);
        add_record(batch, JM_TRACE_COUNTER, key, "_sum", &series->histogram.sum, sizeof(double));
    } else if (series->gauge.count > 0) {
        add_record(batch, JM_TRACE_GAUGE, key, NULL, &series->gauge, sizeof series->gauge);
    }
}

static void capture(struct jm_buffer *batch, struct head head,
                    const struct jm_series_set *const *sets, size_t set_count)
{
    size_t start = batch->size;
    jm_buffer_append(batch, &head, sizeof head);
    for (size_t s = 0; s < set_count; s++)
        for (size_t i = 0; i < sets[s]->count; i++)
            add_series(batch, sets[s]->items[i]);
    if (jm_buffer_status(batch) < 0) {
        jm_buffer_truncate(batch, start);
        return;
    }
    head.size = batch->size - start - sizeof head;
    memcpy(batch->data + start, &head, sizeof head);
}

void jm_trace_capture(struct jm_buffer *batch, double time, const struct jm_series_set *const *sets,
                      size_t set_count)
{
    capture(batch, (struct head){.time = time}, sets, set_count);
}

void jm_trace_capture_span(struct jm_buffer *batch, double time, double seconds,
                           const struct jm_series_set *set)
{
    capture(batch, (struct head){.time = time, .span_ms = (int64_t)(seconds * 1000)}, &set, 1);
}

void jm_trace_sampler_free(struct jm_trace_sampler *sampler)
{
    jm_trace_sample_free(&sampler->sample);
    free(sampler->memories);
    *sampler = (struct jm_trace_sampler){0};
}

static int grow(struct jm_trace_sampler *sampler, size_t count)
{
    while (sampler->memory_count < count) {
        struct jm_trace_memory *memory = JM_ARRAY_PUSH(sampler->memories, sampler->memory_count);
        if (!memory)
            return -ENOMEM;
        memory->min = INFINITY;
        memory->max = -INFINITY;
    }
    return jm_trace_sample_grow(&sampler->sample, count);
}

int jm_trace_sampler_recall(struct jm_trace_sampler *sampler, const struct jm_trace_sample *sample)
{
    if (grow(sampler, sample->count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < sample->count; i++) {
        struct jm_trace_memory *memory = &sampler->memories[i];
        const struct jm_trace_value *value = &sample->values[i];
        if (isnan(value->value))
            continue;
        memory->min = value->min < memory->min ? value->min : memory->min;
        memory->max = value->max > memory->max ? value->max : memory->max;
        memory->count = NAN;
        memory->recalled = value->value;
    }
    sampler->sample.time_ms = sample->time_ms;
    sampler->started = true;
    return 0;
}

/* What the gauge did since `memory`. One that was not set again holds its value. */
static struct jm_trace_value gauge_since(struct jm_trace_memory *memory,
                                         const struct jm_gauge *gauge, double weight)
{
    struct jm_trace_value value = jm_trace_value_of(gauge->last, weight);
    double count = gauge->count - memory->count;
    if (count > 1) {
        /* The difference of two large sums may be inexact, or no number at all. */
        double mean = (gauge->sum - memory->sum) / count;
        if (mean >= gauge->min && mean <= gauge->max)
            value.value = mean;
    }
    if (isnan(value.value))
        return value;
    value.min = gauge->last < value.value ? gauge->last : value.value;
    value.max = gauge->last > value.value ? gauge->last : value.value;
    if (gauge->min < memory->min && gauge->min < value.min)
        value.min = gauge->min;
    if (gauge->max > memory->max && gauge->max > value.max)
        value.max = gauge->max;
    memory->min = gauge->min;
    memory->max = gauge->max;
    memory->sum = gauge->sum;
    memory->count = gauge->count;
    return value;
}

static double carry(struct jm_trace_memory *memory, double total)
{
    if (isnan(memory->count) && !isnan(total)) {
        memory->carried = fmax(memory->recalled - total, 0);
        memory->count = 0;
    }
    return total + memory->carried;
}

static void take_value(struct jm_trace_sampler *sampler, size_t column, char kind, const char *at)
{
    struct jm_trace_value *value = &sampler->sample.values[column];
    double weight = jm_trace_sample_weight(&sampler->sample);
    if (kind == JM_TRACE_COUNTER) {
        double total;
        memcpy(&total, at, sizeof total);
        if (sampler->mends_falls)
            total = carry(&sampler->memories[column], total);
        /* A counter may have the name of a histogram's count. */
        *value = jm_trace_value_of(isnan(value->value) ? total : value->value + total, weight);
    } else if (isnan(value->value)) {
        struct jm_gauge gauge;
        memcpy(&gauge, at, sizeof gauge);
        *value = gauge_since(&sampler->memories[column], &gauge, weight);
    }
}

static int find_column(struct jm_trace_columns *columns, uint32_t guess, const char *name,
                       size_t size)
{
    if (guess < columns->count && columns->items[guess]->name_size == size &&
        memcmp(columns->items[guess]->name, name, size) == 0)
        return (int)guess;
    return jm_trace_column(columns, name, size);
}

static int take_records(struct jm_trace_sampler *sampler, struct jm_trace_columns *columns,
                        const char *at, const char *end)
{
    for (int previous = -1; at < end;) {
        uint16_t name_size;
        if ((size_t)(end - at) <= sizeof name_size)
            return -EINVAL;
        memcpy(&name_size, at, sizeof name_size);
        const char *name = at + sizeof name_size;
        size_t value_size = name[0] == JM_TRACE_COUNTER ? sizeof(double) : sizeof(struct jm_gauge);
        if (name_size == 0 || name_size + value_size > (size_t)(end - name))
            return -EINVAL;
        at = name + name_size + value_size;

        uint32_t *guess =
            previous < 0 ? &sampler->first_column : &sampler->memories[previous].next_column;
        int column = find_column(columns, *guess, name, name_size);
        if (column == -ENOSPC)
            continue;
        if (column < 0)
            return column;
        *guess = (uint32_t)column;
        if ((size_t)column >= sampler->sample.count && grow(sampler, columns->count) < 0)
            return -ENOMEM;
        take_value(sampler, (size_t)column, name[0], name + name_size);
        previous = column;
    }
    return 0;
}

static void start_sample(struct jm_trace_sampler *sampler, int64_t time_ms, int64_t span_ms)
{
    struct jm_trace_sample *sample = &sampler->sample;
    int64_t start_ms = sampler->started ? sample->time_ms : time_ms;
    /* A recorder that takes over has read the clock afresh. */
    sample->time_ms = time_ms > start_ms ? time_ms : start_ms;
    sample->start_ms = time_ms - start_ms > LONGEST_TICK_MS + span_ms
                           ? time_ms - JM_TRACE_BASE_PERIOD_MS
                           : start_ms;
    for (size_t i = 0; i < sample->count; i++)
        sample->values[i].value = NAN;
    sampler->started = true;
}

int jm_trace_sampler_next(struct jm_trace_sampler *sampler, struct jm_trace_columns *columns,
                          const char **batch, const char *end)
{
    struct head head;
    if ((size_t)(end - *batch) < sizeof head)
        return -EINVAL;
    memcpy(&head, *batch, sizeof head);
    const char *records = *batch + sizeof head;
    double time_ms = head.time * 1000 + 0.5;
    if (head.size > (size_t)(end - records) ||
        !(time_ms >= 0 && time_ms < (double)JM_TRACE_MAX_TIME_MS))
        return -EINVAL;
    *batch = records + head.size;
    start_sample(sampler, (int64_t)time_ms, head.span_ms);
    return take_records(sampler, columns, records, *batch);
}
