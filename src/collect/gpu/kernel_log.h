/* Xids from the kernel's log, which has some that NVML never tells. Most systems let only root read
 * it. */
#ifndef JM_COLLECT_GPU_KERNEL_LOG_H
#define JM_COLLECT_GPU_KERNEL_LOG_H

#include "base/buffer.h"
#include "collect/gpu/sample.h"

#define JM_XID_ECHOES 64

struct jm_kernel_log {
    int fd;
    struct jm_buffer partial; /* A line whose end has not come. */
    /* Xids that one source has told, and that the other may yet. */
    struct jm_xid_echo {
        struct jm_gpu_xid xid;
        bool from_log;
    } echoes[JM_XID_ECHOES];
    size_t next_echo;
};

/* From now on. `root` stands for /. */
void jm_kernel_log_open(struct jm_kernel_log *log, const char *root);

/* Adds the log's new Xids to those of NVML in the sample, so that each is there once. */
void jm_kernel_log_read(struct jm_kernel_log *log, struct jm_gpu_sample *sample);

#endif
