/* A trace is a run of samples, each with a value for every column. Times are Unix milliseconds. */
#ifndef JM_METRICS_TRACE_H
#define JM_METRICS_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/map.h"

#define JM_TRACE_BASE_PERIOD_MS INT64_C(1000)
/* Far enough away that sums of times cannot overflow. */
#define JM_TRACE_MAX_TIME_MS (INT64_C(1) << 48)

/* A name is one of these bytes and then a series' key. */
#define JM_TRACE_COUNTER 'c'
#define JM_TRACE_GAUGE 'g'
#define JM_TRACE_NAME_MAX 4200

struct jm_trace_column {
    uint32_t index;
    uint32_t name_size;
    uint32_t shared_size; /* How much of the key is as in the column before. */
    char name[];          /* Ends with a NUL. */
};

/* Columns stay in the order of their adding. */
struct jm_trace_columns {
    struct jm_trace_column **items;
    size_t count;
    struct jm_map index;
    size_t bytes;     /* The most that one sample of them can take in a file, names included. */
    size_t max_bytes; /* Past this, only the series of process usage are added. */
    bool left_out;    /* One was refused. */
};

void jm_trace_columns_free(struct jm_trace_columns *columns);

/* Finds the column or adds it. Returns its index, -ENOSPC if it is left out, or -ENOMEM. */
int jm_trace_column(struct jm_trace_columns *columns, const char *name, size_t name_size);

static inline bool jm_trace_is_gauge(const struct jm_trace_column *column)
{
    return column->name[0] == JM_TRACE_GAUGE;
}

/* A counter's total, in all three, or a gauge's mean and extremes. NAN if there is none. */
struct jm_trace_value {
    double value;
    double min;
    double max;
    double weight; /* The milliseconds behind a mean. */
};

struct jm_trace_value jm_trace_value_of(double value, double weight);

/* Keeps the extremes and the weighted mean. */
void jm_trace_gauge_merge(struct jm_trace_value *into, const struct jm_trace_value *from);

/* What happened after `start_ms`, up to `time_ms`. Time that no sample covers is a gap. All zeroes
 * is an empty sample. */
struct jm_trace_sample {
    int64_t start_ms;
    int64_t time_ms;
    struct jm_trace_value *values; /* By column. Those past `count` have no value. */
    size_t count;
};

void jm_trace_sample_free(struct jm_trace_sample *sample);
double jm_trace_sample_weight(const struct jm_trace_sample *sample);

/* Each returns 0 or -ENOMEM. Growing adds columns with no value. */
int jm_trace_sample_grow(struct jm_trace_sample *sample, size_t count);
int jm_trace_sample_copy(struct jm_trace_sample *to, const struct jm_trace_sample *from);
int jm_trace_sample_merge(struct jm_trace_sample *into, const struct jm_trace_sample *later,
                          const struct jm_trace_columns *columns);

struct jm_trace_grid {
    int64_t origin_ms; /* The time of the first sample. */
    int64_t period_ms; /* The base period, doubled any number of times. */
};

/* Samples in one slot merge. Slot 0 is the origin alone, so that a trace keeps its start, and each
 * slot lies within one slot of the doubled period. */
int64_t jm_trace_slot(struct jm_trace_grid grid, int64_t time_ms);

#endif
