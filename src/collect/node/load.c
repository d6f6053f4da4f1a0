#include "base/array.h"
#include "collect/node/source.h"

static const struct jm_node_metric metrics[] = {
    {JM_GAUGE, "jobmeter_node_load1", "Load average over 1 minute.", 1},
    {JM_GAUGE, "jobmeter_node_load5", "Load average over 5 minutes.", 1},
    {JM_GAUGE, "jobmeter_node_load15", "Load average over 15 minutes.", 1},
};

struct load {
    struct jm_source loadavg;
    struct jm_slot slots[JM_COUNT(metrics)];
};

static int load_sample(void *state, struct jm_sampling *sampler)
{
    struct load *load = state;
    int rc = jm_source_read(sampler, &load->loadavg, sampler->roots.proc, "loadavg");
    if (rc < 0)
        return rc;
    double averages[JM_COUNT(metrics)];
    const char *at = sampler->text.data;
    for (size_t i = 0; i < JM_COUNT(metrics); i++)
        if (!jm_take_decimal(&at, &averages[i]))
            return jm_garbled(sampler, sampler->roots.proc, "loadavg");
    for (size_t i = 0; i < JM_COUNT(metrics); i++)
        jm_emit(sampler, &load->slots[i], &metrics[i], NULL, averages[i]);
    return 0;
}

static void load_close(void *state)
{
    jm_source_close(&((struct load *)state)->loadavg);
}

const struct jm_collector jm_collector_load = {
    .name = "load",
    .what = "load",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct load),
    .sample = load_sample,
    .close = load_close,
};
