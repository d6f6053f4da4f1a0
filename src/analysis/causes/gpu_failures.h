/* Whether a GPU is behind a rank's death. */
#ifndef JM_ANALYSIS_CAUSES_GPU_FAILURES_H
#define JM_ANALYSIS_CAUSES_GPU_FAILURES_H

#include "analysis/causes/endings.h"
#include "analysis/causes/gpus.h"

/* The later wins. */
enum jm_gpu_failure_kind {
    JM_GPU_FAILURE_NONE,
    JM_GPU_FAILURE_OWN_XID, /* One that points at the job's own code. */
    JM_GPU_FAILURE_MEMORY,
    JM_GPU_FAILURE_FAULT,
};

struct jm_gpu_failure {
    enum jm_gpu_failure_kind kind;
    struct json_object *gpu, *xid; /* Borrowed; either may be NULL. */
};

struct jm_gpu_failure jm_gpu_failure_behind(const struct jm_case *c,
                                            const struct jm_mishap *mishap);

#endif
