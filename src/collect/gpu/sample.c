#include "collect/gpu/sample.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"

int jm_gpu_sample_init(struct jm_gpu_sample *sample)
{
    *sample = (struct jm_gpu_sample){
        .gpus = malloc(JM_GPUS_MAX * sizeof *sample->gpus),
        .processes = malloc(JM_GPU_PROCESSES_MAX * sizeof *sample->processes),
        .xids = malloc(JM_GPU_XIDS_MAX * sizeof *sample->xids),
    };
    return sample->gpus && sample->processes && sample->xids ? 0 : -ENOMEM;
}

void jm_gpu_sample_free(struct jm_gpu_sample *sample)
{
    free(sample->gpus);
    free(sample->processes);
    free(sample->xids);
    *sample = (struct jm_gpu_sample){0};
}

void jm_gpu_forget_values(struct jm_gpu *gpu)
{
    gpu->throttles = -1;
    gpu->lists_processes = false;
    for (size_t i = 0; i < JM_COUNT(gpu->values); i++)
        gpu->values[i] = NAN;
    for (size_t i = 0; i < JM_COUNT(gpu->rises); i++)
        gpu->rises[i] = NAN;
}

void jm_gpu_clear(struct jm_gpu *gpu, enum jm_gpu_vendor vendor)
{
    *gpu =
        (struct jm_gpu){.vendor = vendor, .index = -1, .minor = -1, .parent = -1, .instance = -1};
    jm_gpu_forget_values(gpu);
}

struct jm_gpu_process *jm_gpu_process_get(struct jm_gpu_sample *sample, size_t first, size_t gpu,
                                          int32_t pid)
{
    for (size_t i = first; i < sample->head.process_count; i++)
        if (sample->processes[i].pid == pid && sample->processes[i].gpu == gpu)
            return &sample->processes[i];
    if (sample->head.process_count == JM_GPU_PROCESSES_MAX)
        return NULL;
    struct jm_gpu_process *process = &sample->processes[sample->head.process_count++];
    *process = (struct jm_gpu_process){pid, (uint16_t)gpu, .memory_bytes = NAN, .utilization = NAN};
    return process;
}

double jm_gpu_busy(const struct jm_gpu *gpu)
{
    double utilization = gpu->values[JM_GPU_UTILIZATION];
    return isnan(utilization) ? gpu->values[JM_GPU_ENGINE_ACTIVE] : utilization;
}
