#include "base/array.h"
#include "collect/node/source.h"

static const struct jm_node_metric metrics[] = {
    {JM_GAUGE, "jobmeter_node_memory_size_bytes", "Usable memory.", 1024},
    {JM_GAUGE, "jobmeter_node_memory_available_bytes", "Memory to be had without swapping.", 1024},
    {JM_GAUGE, "jobmeter_node_memory_cached_bytes", "The page cache.", 1024},
    {JM_GAUGE, "jobmeter_node_memory_dirty_bytes", "Data that waits to be written.", 1024},
};

static const char *const keys[JM_COUNT(metrics)] = {
    "MemTotal:", "MemAvailable:", "Cached:", "Dirty:"};

struct memory {
    struct jm_source meminfo;
    struct jm_slot slots[JM_COUNT(metrics)];
};

static int memory_sample(void *state, struct jm_sampling *sampler)
{
    struct memory *memory = state;
    int rc = jm_source_read(sampler, &memory->meminfo, sampler->roots.proc, "meminfo");
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < JM_COUNT(metrics); i++) {
        uint64_t kib;
        if (jm_find_number(sampler->text.data, keys[i], &kib))
            jm_emit_reading(sampler, &memory->slots[i], &metrics[i], NULL, kib);
        else if (i == 0)
            return jm_garbled(sampler, sampler->roots.proc, "meminfo");
        else
            jm_note(sampler, jm_garbled(sampler, sampler->roots.proc, "meminfo"), NULL);
    }
    return 0;
}

static void memory_close(void *state)
{
    jm_source_close(&((struct memory *)state)->meminfo);
}

const struct jm_collector jm_collector_memory = {
    .name = "memory",
    .what = "memory",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct memory),
    .sample = memory_sample,
    .close = memory_close,
};
