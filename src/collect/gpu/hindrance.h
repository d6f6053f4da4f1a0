/* What held a job back on one GPU: other processes, full memory, a low clock or a fault. Nothing is
 * written, and no other process is looked up, until there is such a thing. */
#ifndef JM_COLLECT_GPU_HINDRANCE_H
#define JM_COLLECT_GPU_HINDRANCE_H

#include "collect/gpu/emit.h"
#include "collect/gpu/ownership.h"

#define JM_GPU_RIVALS_MAX 4

/* What is remembered of one GPU. All zeroes is nothing. */
struct jm_gpu_hindrance {
    double alone_seconds, alone_used_seconds; /* While the job used it, and nobody else did. */
    struct jm_gpu_rival {
        int32_t pid;
        char name[16];
    } rivals[JM_GPU_RIVALS_MAX];
    size_t rival_count;
};

struct jm_gpu_stay_sample {
    const struct jm_gpu_sample *sample;
    size_t place;
    const unsigned char *claims; /* Of each process. */
    double use;                  /* The job's, from 0 to 1. */
};

void jm_gpu_add_hindrances(struct jm_gpu_hindrance *memory, struct jm_gpu_stay_sample stay,
                           struct jm_gpu_emitter *out);

#endif
