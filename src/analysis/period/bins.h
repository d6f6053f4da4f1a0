/* A signal averaged into even bins, so that no burst falls between two samples. */
#ifndef JM_ANALYSIS_PERIOD_BINS_H
#define JM_ANALYSIS_PERIOD_BINS_H

#include "analysis/period.h"

#define JM_MAX_BINS 16384

struct jm_bins {
    size_t count;
    double start, width; /* Seconds. */
    double blur;         /* How many bins a change may lie from where it was seen. */
    bool sampled;        /* The points came at a steady rate, not when something changed. */
    bool overhangs;      /* The last sample lasts beyond the last bin. */
    bool lossy;          /* A bin holds several points. */
    bool one_way;        /* It never falls, or never rises. */
    double scale;        /* The values were divided by this. */
    double min, median, max;
    double variance, rest_variance;
    double values[JM_MAX_BINS];
    double rest[JM_MAX_BINS]; /* With a parabola taken away. */
    double scratch[JM_MAX_BINS];
};

/* The signal has two points or more, at different times. */
void jm_bins_fill(const struct jm_signal *signal, struct jm_bins *out);

/* The value that would stand at `index` if they were sorted. Reorders them. */
double jm_select(double *values, size_t count, size_t index);

#endif
