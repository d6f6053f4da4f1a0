/* The seven series of the NVML extension for Dynatrace: means of a few samples, over all GPUs. */
#ifndef JM_COLLECT_COMPAT_GPU_MEANS_H
#define JM_COLLECT_COMPAT_GPU_MEANS_H

#include "collect/gpu/board.h"

/* All zeroes is empty. */
struct jm_gpu_means {
    size_t taken;
    struct jm_series_set gathered; /* Gauges over the samples so far. */
    struct jm_series_set shown;    /* From the last whole round. */
};

void jm_gpu_means_free(struct jm_gpu_means *means);

/* After `round` samples, their means replace those shown. 0 or -ENOMEM. */
int jm_gpu_means_take(struct jm_gpu_means *means, const struct jm_gpu_sample *sample, size_t round,
                      jm_gpu_namer *name_of, void *context);

#endif
