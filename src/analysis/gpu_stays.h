/* Sums the counters of a job's GPUs over its parts. Launches that hold one GPU at the same time
 * each count its time and its faults, but only their own share of its use. */
#ifndef JM_ANALYSIS_GPU_STAYS_H
#define JM_ANALYSIS_GPU_STAYS_H

#include "metrics/profile.h"

/* All zeroes is none. */
struct jm_gpu_stays {
    struct jm_gpu_stay *items;
    size_t count;
};

/* Merges the part's gauges into `into`, and keeps its counters for later. 0 or -ENOMEM. */
int jm_gpu_stays_add(struct jm_gpu_stays *stays, const struct jm_profile *part, double start_time,
                     double end_time, struct jm_series_set *into);
/* Adds the counters to the set that was given. */
void jm_gpu_stays_settle(struct jm_gpu_stays *stays);
void jm_gpu_stays_free(struct jm_gpu_stays *stays);

#endif
