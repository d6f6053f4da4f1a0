#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/node/source.h"

static const struct jm_node_metric metrics[] = {
    {JM_COUNTER, "jobmeter_node_cpu_seconds_total", "Time in each mode, summed over CPUs.", 1},
};

/* The columns of /proc/stat. Those for guests follow, and are already part of user and nice. */
static const char *const modes[] = {
    "mode=\"user\"",   "mode=\"nice\"", "mode=\"system\"",  "mode=\"idle\"",
    "mode=\"iowait\"", "mode=\"irq\"",  "mode=\"softirq\"", "mode=\"steal\"",
};

struct cpu {
    struct jm_source stat;
    double ticks_per_second;
    struct jm_slot slots[JM_COUNT(modes)];
};

static int cpu_sample(void *state, struct jm_sampling *sampler)
{
    struct cpu *cpu = state;
    int rc = jm_source_read(sampler, &cpu->stat, sampler->roots.proc, "stat");
    if (rc < 0)
        return rc;
    uint64_t ticks[JM_COUNT(modes)];
    const char *at = sampler->text.data + sizeof "cpu";
    if (!jm_starts_with(sampler->text.data, "cpu ") ||
        !jm_take_numbers(&at, ticks, JM_COUNT(ticks)))
        return jm_garbled(sampler, sampler->roots.proc, "stat");
    if (cpu->ticks_per_second == 0)
        cpu->ticks_per_second = (double)sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < JM_COUNT(modes); i++)
        jm_emit(sampler, &cpu->slots[i], metrics, modes[i],
                (double)jm_rise(&cpu->slots[i], ticks[i]) / cpu->ticks_per_second);
    return 0;
}

static void cpu_close(void *state)
{
    jm_source_close(&((struct cpu *)state)->stat);
}

const struct jm_collector jm_collector_cpu = {
    .name = "cpu",
    .what = "CPU",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct cpu),
    .sample = cpu_sample,
    .close = cpu_close,
};
