/* The series of a node's containers. No I/O. Each returns 0 or -ENOMEM. */
#ifndef JM_COLLECT_POD_SERIES_H
#define JM_COLLECT_POD_SERIES_H

#include "collect/gpu/sample.h"
#include "collect/pods.h"
#include "metrics/series.h"

#define JM_SERIES_POD_GPU "jobmeter_pod_gpu_utilization_ratio"

/* A container's part in one GPU. Its figures are NAN where they cannot be told from others'. */
struct jm_pod_gpu {
    const struct jm_container *container;
    const struct jm_gpu *gpu;
    double memory_bytes, utilization;
};

/* Visits each GPU that a container was given or has a process on, until `visit` fails. */
int jm_pod_gpus_each(const struct jm_containers *containers, const struct jm_gpu_sample *sample,
                     int (*visit)(void *context, const struct jm_pod_gpu *use), void *context);

/* Adds JM_SERIES_POD_GPU. */
int jm_pod_gpus_add(const struct jm_containers *containers, const struct jm_gpu_sample *sample,
                    struct jm_series_set *into);

/* Sets one series: a counter if the name ends in _total. `labels` are pairs of a name and a value,
 * sorted, and end with NULL. Empty values are left out, and so is all of it for NAN. */
int jm_pod_series_set(struct jm_series_set *into, const char *name, const char *help,
                      const char *const *labels, double value, double time);

#endif
