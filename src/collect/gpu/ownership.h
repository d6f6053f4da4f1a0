/* Which of the processes on the GPUs are a job's.
 *
 * Inside a pid namespace the driver may give the host's pids, one of which may happen to equal one
 * of the job's. So there a pid counts only with more evidence. */
#ifndef JM_COLLECT_GPU_OWNERSHIP_H
#define JM_COLLECT_GPU_OWNERSHIP_H

#include "collect/gpu/sample.h"

struct jm_pid_list {
    int32_t *items;
    size_t count;
};

enum jm_gpu_claim {
    JM_GPU_OTHERS,
    JM_GPU_OURS,
    JM_GPU_UNTOLD, /* It may be either. */
};

bool jm_pid_is_among(struct jm_pid_list pids, int32_t pid);

bool jm_is_in_pid_namespace(void);

/* Fills one claim for each process of the sample. `root` stands for /. */
void jm_gpu_claim_processes(const struct jm_gpu_sample *sample, struct jm_pid_list pids,
                            bool in_namespace, const char *root,
                            unsigned char claims[JM_GPU_PROCESSES_MAX]);

/* Whether any of the processes has this GPU's device file open, or there are no such files. */
bool jm_gpu_may_be_opened(const struct jm_gpu *gpu, struct jm_pid_list pids, const char *root);

#endif
