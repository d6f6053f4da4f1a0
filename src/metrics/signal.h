/* A quantity over time, in which each value holds until the next point. */
#ifndef JM_METRICS_SIGNAL_H
#define JM_METRICS_SIGNAL_H

#include <stddef.h>

#include "metrics/trace_curve.h"

struct jm_signal_point {
    double time;  /* Seconds; finite. Times may repeat, and be unevenly spaced. */
    double value; /* NAN in a gap. */
};

/* All zeroes is empty. `points` grows by JM_ARRAY_GROW, and is released with free(). */
struct jm_signal {
    struct jm_signal_point *points;
    size_t count;
};

/* Each of these returns 0 or -ENOMEM. */
int jm_signal_add(struct jm_signal *signal, double time, double value);

/* By time; equal times keep their order. */
int jm_signal_sort(struct jm_signal *signal);

/* Adds a gauge's means, or a counter's rate per second. */
int jm_signal_from_curve(const struct jm_trace_curve *curve, struct jm_signal *out);

#endif
