#include "collect/compat/gpu_means.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "collect/gpu/emit.h"
#include "job/usage.h"

#define MIB 1048576.0
/* Starts the gathered series that only count how often a pid was seen. */
#define SIGHTING "pid"
#define PROCESS_COUNT "gpu_processes_count"

void jm_gpu_means_free(struct jm_gpu_means *means)
{
    jm_series_set_free(&means->gathered);
    jm_series_set_free(&means->shown);
    means->taken = 0;
}

static double mean_of(const struct jm_gpu_sample *sample, enum jm_gpu_field field)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < sample->head.gpu_count; i++) {
        const struct jm_gpu *gpu = &sample->gpus[i];
        double value = jm_gpu_is_of_main_kind(sample, gpu) ? gpu->values[field] : NAN;
        sum += isnan(value) ? 0 : round(value * 1e8) / 1e6;
        count += !isnan(value);
    }
    return count > 0 ? sum / count : NAN;
}

/* The extension makes NVML's first call for memory, whose `used` includes what is reserved. */
static void gather_gpus(struct jm_gpu_emitter *out, const struct jm_gpu_sample *sample)
{
    double total = NAN, used = NAN;
    bool listed = false;
    for (const struct jm_gpu *gpu = sample->gpus; gpu < sample->gpus + sample->head.gpu_count;
         gpu++) {
        const double *values = gpu->values;
        listed |= gpu->lists_processes;
        /* A partitioned GPU may tell its memory only through its instances. */
        bool in_parent =
            gpu->parent >= 0 && !isnan(jm_gpu_whole(sample, gpu)->values[JM_GPU_MEMORY_USED]);
        if (in_parent || jm_gpu_repeats_instance(gpu) || !jm_gpu_is_of_main_kind(sample, gpu) ||
            isnan(values[JM_GPU_MEMORY_USED] + values[JM_GPU_MEMORY_TOTAL]))
            continue;
        total = jm_add_known(total, values[JM_GPU_MEMORY_TOTAL]);
        used = jm_add_known(
            used, jm_add_known(values[JM_GPU_MEMORY_USED], values[JM_GPU_MEMORY_RESERVED]));
    }
    jm_gpu_observe(out, "gpu_mem_total", "Memory of all GPUs, in MiB", total / MIB);
    jm_gpu_observe(out, "gpu_mem_used", "Memory in use on all GPUs, in MiB", used / MIB);
    jm_gpu_observe(out, "gpu_mem_percentage_used", "Memory in use on all GPUs, in percent",
                   total > 0 ? 100 * used / total : NAN);
    jm_gpu_observe(out, "gpu_utilization", "Mean utilization of the GPUs, in percent",
                   mean_of(sample, JM_GPU_UTILIZATION));
    jm_gpu_observe(out, "gpu_memory_controller_utilization",
                   "Mean utilization of the GPUs' memory controllers, in percent",
                   mean_of(sample, JM_GPU_MEMORY_BUSY));
    jm_gpu_observe(out, PROCESS_COUNT, "Processes that held a GPU throughout the samples",
                   listed ? 0 : NAN);
}

/* A process group is the processes of one name. */
static int gather_processes(struct jm_series_set *gathered, const struct jm_gpu_sample *sample,
                            jm_gpu_namer *name_of, void *context)
{
    struct jm_series_set sums = {0};
    struct jm_gpu_emitter out = {.into = &sums, .prefix = ""};
    for (size_t i = 0; i < sample->head.process_count; i++) {
        const struct jm_gpu_process *process = &sample->processes[i];
        if (!jm_gpu_is_of_main_kind(sample, &sample->gpus[process->gpu]))
            continue;
        const char *name = name_of(context, process->pid).name;
        char sighting[32];
        snprintf(sighting, sizeof sighting, SIGHTING "%d", process->pid);
        jm_gpu_label(&out, "process", name ? name : "unknown");
        jm_gpu_count(&out, "gpu_mem_used_by_pgi", "GPU memory of the processes of one name, in MiB",
                     process->memory_bytes / MIB);
        jm_gpu_label(&out, "process", NULL);
        jm_gpu_count(&out, sighting, NULL, 0);
    }
    out.into = gathered;
    for (size_t i = 0; i < sums.count; i++)
        jm_gpu_observe(&out, sums.items[i]->key, sums.items[i]->help, sums.items[i]->total);
    jm_series_set_free(&sums);
    return jm_gpu_emitter_finish(&out);
}

static int show(struct jm_gpu_means *means, double time)
{
    jm_series_set_free(&means->shown);
    struct jm_gpu_emitter out = {.into = &means->shown, .prefix = "", .time = time};
    double steady = 0;
    for (size_t i = 0; i < means->gathered.count; i++) {
        const struct jm_series *series = means->gathered.items[i];
        steady +=
            jm_starts_with(series->key, SIGHTING) && series->gauge.count == (double)means->taken;
    }
    for (size_t i = 0; i < means->gathered.count; i++) {
        const struct jm_series *series = means->gathered.items[i];
        if (!jm_starts_with(series->key, SIGHTING))
            jm_gpu_observe(&out, series->key, series->help,
                           strcmp(series->key, PROCESS_COUNT) == 0
                               ? steady
                               : series->gauge.sum / series->gauge.count);
    }
    jm_series_set_free(&means->gathered);
    means->taken = 0;
    return jm_gpu_emitter_finish(&out);
}

int jm_gpu_means_take(struct jm_gpu_means *means, const struct jm_gpu_sample *sample, size_t round,
                      jm_gpu_namer *name_of, void *context)
{
    struct jm_gpu_emitter out = {.into = &means->gathered, .prefix = ""};
    gather_gpus(&out, sample);
    if (jm_gpu_emitter_finish(&out) < 0 ||
        gather_processes(&means->gathered, sample, name_of, context) < 0)
        return -ENOMEM;
    return ++means->taken >= round ? show(means, sample->head.time) : 0;
}
