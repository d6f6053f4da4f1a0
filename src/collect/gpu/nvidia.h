/* Reading NVIDIA's GPUs. Any call may hang or crash, so only the child process makes them. They
 * come first in a sample, in the same places from one to the next unless they are partitioned anew.
 */
#ifndef JM_COLLECT_GPU_NVIDIA_H
#define JM_COLLECT_GPU_NVIDIA_H

#include "collect/gpu/sample.h"

struct jm_nvidia_device {
    void *handle;
    struct jm_gpu gpu; /* What is read seldom stays from one sample to the next. */
    bool identified;   /* It has told its UUID. */
    bool watched;      /* It reports Xids. */
    bool profiles;     /* It offers GPM. */
    void *profile[2];  /* GPM samples: the last, and room for the next. */
    bool has_profile;
    bool warming_up; /* It has one GPM sample, and values need two. */
    double profile_time, pcie_time;
};

struct jm_nvidia {
    struct jm_nvidia_device *devices; /* The GPUs, and then their MIG instances. */
    size_t count, gpu_count;
    void *events;
    bool wide_processes; /* The drivers whose third process list has a longer entry. */
    bool broken;         /* The library must be loaded anew, by another process. */
};

/* Sets the head's versions, or its failure. Without a library or a driver there are no devices. */
void jm_nvidia_open(struct jm_nvidia *nvidia, struct jm_gpu_head *head);

/* Appends to the sample. With `slow`, also reads what seldom changes. */
void jm_nvidia_read(struct jm_nvidia *nvidia, bool slow, struct jm_gpu_sample *sample);

/* nvidia_values.c: `whole` is the handle of its GPU. Returns the code that says most about its
 * health. */
int jm_nvidia_read_values(struct jm_nvidia_device *device, void *whole, double time, bool slow);
/* Blocks for 40 ms. */
void jm_nvidia_read_pcie(struct jm_nvidia_device *device);

/* nvidia_processes.c */
void jm_nvidia_read_processes(const struct jm_nvidia *nvidia, size_t place,
                              struct jm_gpu_sample *sample);

#endif
