#include "collect/pod_series.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "collect/node/collector.h"

int jm_pod_series_set(struct jm_series_set *into, const char *name, const char *help,
                      const char *const *labels, double value, double time)
{
    if (isnan(value))
        return 0;
    struct jm_buffer pairs = {0}, key = {0};
    for (; labels[0]; labels += 2)
        if (labels[1][0])
            jm_add_label(&pairs, labels[0], labels[1]);
    jm_buffer_printf(&key, "%s{%s}", name, jm_buffer_text(&pairs));
    bool is_counter = jm_ends_with(name, "_total"), is_whole = !key.failed && !pairs.failed;
    struct jm_series *series =
        is_whole ? jm_series_get(into, is_counter ? JM_COUNTER : JM_GAUGE, key.data, help) : NULL;
    if (series && is_counter)
        series->total = value;
    else if (series)
        jm_gauge_observe(&series->gauge, value, time);
    int rc = series || (is_whole && key.size > JM_SERIES_KEY_MAX) ? 0 : -ENOMEM;
    jm_buffer_free(&pairs);
    jm_buffer_free(&key);
    return rc;
}

static bool was_given(const struct jm_container *container, const struct jm_gpu *gpu)
{
    for (const char *at = container->gpus; at && at[0] && at[1]; at += 1 + strcspn(at + 1, ",")) {
        size_t size = strcspn(at + 1, ",");
        if (size > 0 && ((size == strlen(gpu->uuid) && strncasecmp(at + 1, gpu->uuid, size) == 0) ||
                         (size == strlen(gpu->pci) && gpu->parent < 0 &&
                          strncasecmp(at + 1, gpu->pci, size) == 0)))
            return true;
    }
    return false;
}

static size_t count_holders(const struct jm_containers *containers, const struct jm_gpu *gpu)
{
    size_t count = 0;
    for (size_t i = 0; i < containers->count; i++)
        count += was_given(&containers->items[i], gpu);
    return count;
}

/* Returns whether the container has a part in it. */
static bool measure(const struct jm_containers *containers, const struct jm_gpu_sample *sample,
                    struct jm_pod_gpu *use)
{
    size_t own = 0, others = 0;
    for (size_t i = 0; i < sample->head.process_count; i++) {
        const struct jm_gpu_process *process = &sample->processes[i];
        if (&sample->gpus[process->gpu] != use->gpu)
            continue;
        bool is_own = jm_pid_is_among(use->container->pids, process->pid);
        others += !is_own;
        own += is_own;
        use->memory_bytes += is_own ? process->memory_bytes : 0;
        use->utilization += is_own ? process->utilization : 0;
    }
    bool is_given = was_given(use->container, use->gpu);
    if (own == 0 && !is_given)
        return false;
    /* With no pids in sight, whatever runs on a GPU that it alone was given must be its own. */
    bool is_blind = use->container->pids.count == 0 || !use->gpu->lists_processes;
    bool is_alone = is_blind ? count_holders(containers, use->gpu) == 1 : others == 0;
    if (is_blind)
        use->memory_bytes = is_alone ? use->gpu->values[JM_GPU_MEMORY_USED] : NAN;
    if (is_blind || (is_alone && own > 0))
        use->utilization = is_alone ? jm_gpu_busy(use->gpu) : NAN;
    if (use->gpu->lost)
        use->memory_bytes = use->utilization = NAN;
    return true;
}

int jm_pod_gpus_each(const struct jm_containers *containers, const struct jm_gpu_sample *sample,
                     int (*visit)(void *context, const struct jm_pod_gpu *use), void *context)
{
    int rc = 0;
    for (size_t i = 0; i < containers->count && rc == 0; i++)
        for (size_t k = 0; k < sample->head.gpu_count && rc == 0; k++) {
            struct jm_pod_gpu use = {.container = &containers->items[i], .gpu = &sample->gpus[k]};
            if (measure(containers, sample, &use))
                rc = visit(context, &use);
        }
    return rc;
}

struct adding {
    struct jm_series_set *into;
    double time;
};

static int add_use(void *context, const struct jm_pod_gpu *use)
{
    const struct adding *adding = context;
    const struct jm_container *container = use->container;
    const char *labels[] = {"container", container->name, "namespace", container->namespace,
                            "pod",       container->pod,  "pod_uid",   container->pod_uid,
                            "uuid",      use->gpu->uuid,  NULL};
    return jm_pod_series_set(
        adding->into, JM_SERIES_POD_GPU,
        "Share of the time in which a container's kernels ran on a GPU that it holds", labels,
        use->utilization, adding->time);
}

int jm_pod_gpus_add(const struct jm_containers *containers, const struct jm_gpu_sample *sample,
                    struct jm_series_set *into)
{
    return jm_pod_gpus_each(containers, sample, add_use, &(struct adding){into, sample->head.time});
}
