#include "collect/gpu/hindrance.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

#define SATURATED 0.9
#define FULL 0.9
/* Less than this of the GPU's time or memory makes no rival. */
#define RIVAL_SHARE 0.1
#define MIN_ALONE_SECONDS 2.0
/* Older use fades, since a job uses its GPU less while it starts. */
#define ALONE_MEMORY_SECONDS 5.0
#define POWER_CAP 0x4
#define HARDWARE_SLOWDOWN 0x8
/* A power cap that holds the clock below this share of its highest is no ordinary one. */
#define LOW_CLOCK 0.55

struct neighbours {
    const struct jm_gpu_process *busiest, *largest;
    size_t count, ours;
    double use; /* NAN once any is unknown. */
};

static struct neighbours find_neighbours(struct jm_gpu_stay_sample stay)
{
    struct neighbours found = {0};
    for (size_t i = 0; i < stay.sample->head.process_count; i++) {
        const struct jm_gpu_process *process = &stay.sample->processes[i];
        if (process->gpu != stay.place)
            continue;
        found.ours += stay.claims[i] == JM_GPU_OURS;
        if (stay.claims[i] != JM_GPU_OTHERS)
            continue;
        found.count++;
        found.use += process->utilization;
        if (process->utilization > (found.busiest ? found.busiest->utilization : 0))
            found.busiest = process;
        if (process->memory_bytes > (found.largest ? found.largest->memory_bytes : 0))
            found.largest = process;
    }
    return found;
}

/* NULL once there are too many. */
static const struct jm_gpu_rival *rival_of(struct jm_gpu_hindrance *memory, int32_t pid)
{
    for (size_t i = 0; i < memory->rival_count; i++)
        if (memory->rivals[i].pid == pid)
            return &memory->rivals[i];
    if (memory->rival_count == JM_GPU_RIVALS_MAX)
        return NULL;
    struct jm_gpu_rival *rival = &memory->rivals[memory->rival_count++];
    *rival = (struct jm_gpu_rival){.pid = pid};
    char name[32];
    snprintf(name, sizeof name, "%d/comm", pid);
    if (jm_read_text("/proc", name, rival->name, sizeof rival->name, NULL) > 0)
        rival->name[strcspn(rival->name, "\n")] = '\0';
    return rival;
}

/* Its `label` must outlast the labels. Returns whether they were set. */
static bool label_rival(struct jm_gpu_hindrance *memory, const struct jm_gpu_process *process,
                        char label[16], struct jm_gpu_emitter *out)
{
    const struct jm_gpu_rival *rival = process ? rival_of(memory, process->pid) : NULL;
    if (rival)
        snprintf(label, 16, "%d", rival->pid);
    jm_gpu_label(out, "pid", rival ? label : NULL);
    jm_gpu_label(out, "process", rival ? rival->name : NULL);
    return rival;
}

/* The share of the wall time that the job waited for its turn. Processes that saturate a GPU get
 * equal turns, so one that ran little wanted little, unless it ran more while it was alone. */
static double waiting_share(const struct jm_gpu_hindrance *memory, double use, double others_use)
{
    if (memory->alone_seconds < MIN_ALONE_SECONDS)
        return fmin(others_use, 2 * use);
    double fall = 1 - use * memory->alone_seconds / memory->alone_used_seconds;
    return fmin(others_use, fmax(fall, 0));
}

static void add_contention(struct jm_gpu_hindrance *memory, struct jm_gpu_stay_sample stay,
                           const struct neighbours *others, struct jm_gpu_emitter *out)
{
    double busy = jm_gpu_busy(&stay.sample->gpus[stay.place]), seconds = stay.sample->head.seconds;
    if (!others->ours || !(stay.use > 0))
        return;
    if (others->use < RIVAL_SHARE) {
        double kept = exp(-seconds / ALONE_MEMORY_SECONDS);
        memory->alone_seconds = kept * memory->alone_seconds + seconds;
        memory->alone_used_seconds = kept * memory->alone_used_seconds + stay.use * seconds;
    } else if (busy >= SATURATED && isnan(others->use)) {
        jm_gpu_count(out, "unsplit_seconds_total",
                     "Time saturated, by processes that were not told apart", seconds);
    } else if (busy >= SATURATED) {
        jm_gpu_count(out, "contended_seconds_total",
                     "Time for which the job waited for others' kernels",
                     waiting_share(memory, stay.use, busy - stay.use) * seconds);
        char label[16];
        if (label_rival(memory, others->busiest, label, out))
            jm_gpu_count(out, "rival_used_seconds_total",
                         "Time in which another process's kernels ran instead",
                         others->busiest->utilization * seconds);
        label_rival(memory, NULL, label, out);
    }
}

static void add_full_memory(struct jm_gpu_hindrance *memory, const struct jm_gpu *gpu,
                            const struct neighbours *others, struct jm_gpu_emitter *out)
{
    double total = gpu->values[JM_GPU_MEMORY_TOTAL];
    double share =
        (gpu->values[JM_GPU_MEMORY_USED] + fmax(gpu->values[JM_GPU_MEMORY_RESERVED], 0)) / total;
    if (!(share >= FULL && isfinite(share)))
        return;
    jm_gpu_observe(out, "full_memory_ratio", "Share of the memory in use, while it was nearly all",
                   fmin(share, 1));
    jm_gpu_observe(out, "full_time_seconds", "When the memory was nearly full", out->time);
    if (!others->largest || others->largest->memory_bytes < RIVAL_SHARE * total)
        return;
    char label[16];
    if (label_rival(memory, others->largest, label, out))
        jm_gpu_observe(out, "rival_memory_bytes",
                       "Another process's memory, while the GPU's was nearly full",
                       others->largest->memory_bytes);
    label_rival(memory, NULL, label, out);
}

static void add_slowness(const struct jm_gpu *whole, struct jm_gpu_stay_sample stay,
                         struct jm_gpu_emitter *out)
{
    double speed = whole->values[JM_GPU_CLOCK] / whole->values[JM_GPU_CLOCK_MAX];
    int reasons = JM_GPU_THROTTLED_BY_HEAT | JM_GPU_THROTTLED_BY_BRAKE | HARDWARE_SLOWDOWN |
                  (speed < LOW_CLOCK ? POWER_CAP : 0);
    if (whole->throttles < 0 || !(whole->throttles & reasons) || !(speed < 1) || !(stay.use > 0))
        return;
    jm_gpu_count(out, "slowed_seconds_total", "Time that the job's kernels lost to a low clock",
                 stay.use * (1 - speed) * stay.sample->head.seconds);
    jm_gpu_observe(out, "clock_max_hertz", "The cores' highest clock",
                   whole->values[JM_GPU_CLOCK_MAX]);
}

void jm_gpu_add_hindrances(struct jm_gpu_hindrance *memory, struct jm_gpu_stay_sample stay,
                           struct jm_gpu_emitter *out)
{
    const struct jm_gpu *gpu = &stay.sample->gpus[stay.place],
                        *whole = jm_gpu_whole(stay.sample, gpu);
    struct neighbours others = find_neighbours(stay);
    add_contention(memory, stay, &others, out);
    add_full_memory(memory, gpu, &others, out);
    add_slowness(whole, stay, out);
    if (gpu->lost || jm_gpu_rise(whole, JM_GPU_ECC_UNCORRECTED) > 0)
        jm_gpu_observe(out, "fault_time_seconds",
                       "When the GPU was lost, or had an uncorrectable error", out->time);
}
