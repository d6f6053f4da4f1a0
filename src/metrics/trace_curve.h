/* One series over time: as each part sampled it, and merged for the job. */
#ifndef JM_METRICS_TRACE_CURVE_H
#define JM_METRICS_TRACE_CURVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "metrics/trace.h"

struct jm_trace_reading {
    int64_t start_ms;
    int64_t time_ms;
    struct jm_trace_value value;
};

/* A part's samples, by rising time. */
struct jm_trace_track {
    struct jm_trace_grid grid;
    bool starts_at_zero; /* A counter stood at 0 until its first value. */
    struct jm_trace_reading *readings;
    size_t count;
};

/* A counter's total at `time`, or what a gauge did since the point before. All three are NAN in the
 * one point that stands for a gap, however long. */
struct jm_trace_point {
    double time; /* Unix seconds. */
    double value;
    double min;
    double max;
};

/* The first point is at the job's start and the last at its end. The others lie a whole number of
 * periods after the start, and may skip some where a daemon sampled less often. */
struct jm_trace_curve {
    bool is_gauge;
    double period_seconds;
    struct jm_trace_point *points;
    size_t count;
};

void jm_trace_curve_free(struct jm_trace_curve *curve);

/* Merges at the longest of the tracks' periods. Counters add, and a part that has ended keeps its
 * total; gauges keep their extremes and mean. 0 or -ENOMEM. */
int jm_trace_curve_merge(const struct jm_trace_track *tracks, size_t count, bool is_gauge,
                         struct jm_trace_curve *out);

#endif
