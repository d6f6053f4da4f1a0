#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/node/device_table.h"

#define COLUMN_COUNT 12

static const struct jm_node_metric metrics[] = {
    {JM_COUNTER, "jobmeter_node_network_received_bytes_total", "Data received.", 1},
    {JM_COUNTER, "jobmeter_node_network_received_packets_total", "Packets received.", 1},
    {JM_COUNTER, "jobmeter_node_network_sent_bytes_total", "Data sent.", 1},
    {JM_COUNTER, "jobmeter_node_network_sent_packets_total", "Packets sent.", 1},
    {JM_COUNTER, "jobmeter_node_network_errors_total", "Faulty packets, both ways.", 1},
    {JM_COUNTER, "jobmeter_node_network_drops_total", "Dropped packets, both ways.", 1},
};
_Static_assert(JM_COUNT(metrics) <= JM_DEVICE_MAX_METRICS, "a device has too few slots");

/* The plumbing of containers and guests, whose traffic also crosses a real link. */
static const char *const inner_links[] = {"veth",   "docker",  "br-",   "cali", "cni",
                                          "lxc",    "tap",     "virbr", "vnet", "ifb",
                                          "cilium", "flannel", NULL};

static bool take_line(struct jm_device_table *table, struct jm_sampling *sampler, const char *at)
{
    char name[JM_DEVICE_NAME_SIZE];
    uint64_t column[COLUMN_COUNT];
    if (!jm_take_device_name(&at, ':', name))
        return false;
    if (strcmp(name, "lo") == 0 || jm_starts_with_any(name, inner_links))
        return true;
    if (!jm_take_numbers(&at, column, COLUMN_COUNT))
        return false;
    uint64_t readings[JM_COUNT(metrics)] = {
        column[0], column[1], column[8], column[9], column[2] + column[10], column[3] + column[11],
    };
    jm_device_table_add(table, sampler, name, metrics, readings, JM_COUNT(metrics));
    return true;
}

static int network_sample(void *state, struct jm_sampling *sampler)
{
    struct jm_device_table *table = state;
    int rc = jm_source_read(sampler, &table->source, sampler->roots.proc, "net/dev");
    if (rc < 0)
        return rc;
    if (!jm_starts_with(sampler->text.data, "Inter-|"))
        return jm_garbled(sampler, sampler->roots.proc, "net/dev");
    for (const char *line = jm_next_line(sampler->text.data); *(line = jm_next_line(line));)
        if (!take_line(table, sampler, line))
            jm_note(sampler, jm_garbled(sampler, sampler->roots.proc, "net/dev"), NULL);
    jm_device_table_finish(table);
    return 0;
}

const struct jm_collector jm_collector_network = {
    .name = "network",
    .what = "network",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct jm_device_table),
    .sample = network_sample,
    .close = jm_device_table_close,
};
