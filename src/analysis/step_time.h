/* A rank's time inside training steps, from the counters of the PyTorch hooks. */
#ifndef JM_ANALYSIS_STEP_TIME_H
#define JM_ANALYSIS_STEP_TIME_H

#include <stdint.h>

#include "metrics/series.h"

/* Seconds; NAN if not counted. */
struct jm_step_time {
    double compute, data, wait;
    double held; /* The part of `wait` beyond what its quickest recent steps waited. */
};

struct jm_step_time jm_step_time_of(const struct jm_series_set *series, int32_t rank);

/* The rank whose computing time the series is, or -1. */
int32_t jm_step_series_rank(const struct jm_series *series);

#endif
