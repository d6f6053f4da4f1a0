/* The GPUs that a job here would be measured on, and what they do not tell. */
#include <math.h>
#include <stdio.h>

#include "base/array.h"
#include "base/clock.h"
#include "cli/doctor.h"
#include "collect/gpu/probe.h"

#define PATIENCE_NS (5 * JM_NS_PER_SECOND)

static void describe_gpu(struct jm_buffer *out, const struct jm_gpu *gpu)
{
    const struct {
        const char *what;
        bool known;
    } signals[] = {
        {"utilization", !isnan(jm_gpu_busy(gpu)) || gpu->vendor == JM_GPU_INTEL},
        {"memory", !isnan(gpu->values[JM_GPU_MEMORY_USED])},
        {"energy", !isnan(jm_gpu_rise(gpu, JM_GPU_ENERGY)) || gpu->parent >= 0},
        {"processes", gpu->lists_processes || gpu->partitioned},
    };
    struct jm_buffer missing = {0};
    for (size_t i = 0; i < JM_COUNT(signals) && !gpu->lost; i++)
        if (!signals[i].known)
            jm_buffer_printf(&missing, "%s%s",
                             missing.size ? ", " : "; unknown so far: ", signals[i].what);
    char label[32];
    snprintf(label, sizeof label, gpu->parent < 0 ? "GPU %d" : "MIG on GPU %d", gpu->index);
    jm_doctor_row(out, label, "%s: %s %s%s", gpu->lost ? "lost" : "ok", gpu->name, gpu->uuid,
                  jm_buffer_text(&missing));
    jm_buffer_free(&missing);
}

void jm_doctor_gpus(struct jm_buffer *out)
{
    struct jm_gpu_probe *probe;
    if (!jm_gpus_may_be_present() || jm_gpu_probe_create(1, &probe) < 0)
        return;
    jm_gpu_probe_conclude(probe, PATIENCE_NS);
    const struct jm_gpu_sample *sample = jm_gpu_probe_next(probe);
    if (jm_gpu_probe_trouble(probe) || (sample && sample->head.gpu_count > 0))
        jm_doctor_heading(out, "GPUs");
    if (jm_gpu_probe_trouble(probe))
        jm_doctor_row(out, "driver", "no: %s", jm_gpu_probe_trouble(probe));
    else if (sample && *sample->head.driver)
        jm_doctor_row(out, "driver", "%s, for CUDA %s", sample->head.driver, sample->head.cuda);
    for (size_t i = 0; sample && i < sample->head.gpu_count; i++)
        describe_gpu(out, &sample->gpus[i]);
    jm_gpu_probe_destroy(probe);
}
