/* Which GPUs a job was given, by its environment. Numbers in CUDA_VISIBLE_DEVICES are in CUDA's own
 * order, so they say only how many. */
#ifndef JM_COLLECT_GPU_ALLOTMENT_H
#define JM_COLLECT_GPU_ALLOTMENT_H

#include "collect/gpu/sample.h"

/* All zeroes is none. */
struct jm_gpu_allotment {
    char *uuids;  /* Their starts, with commas between; or NULL. */
    char *minors; /* Slurm's numbers of device files, likewise. */
    size_t count; /* 0 if unknown. */
};

/* `env` is like environ. 0 or -ENOMEM. */
int jm_gpu_allotment_read(char *const *env, struct jm_gpu_allotment *out);
void jm_gpu_allotment_free(struct jm_gpu_allotment *allotment);

/* Sets a flag for each GPU of the sample, and returns whether the allotment tells which they are.
 */
bool jm_gpu_allotment_find(const struct jm_gpu_allotment *allotment,
                           const struct jm_gpu_sample *sample, bool allotted[JM_GPUS_MAX]);

#endif
