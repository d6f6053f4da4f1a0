#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/node/source.h"

#define MAX_PORTS 32
#define PORT_ACTIVE "4:"

enum {
    UP,
    RATE,
    FIRST_COUNTER,
    FIRST_SLOW_COUNTER = FIRST_COUNTER + 2
};

static const struct jm_node_metric metrics[] = {
    {JM_GAUGE, "jobmeter_node_infiniband_up", "1 while the port is active.", 1},
    {JM_GAUGE, "jobmeter_node_infiniband_rate_bytes_per_second", "The link's speed.", 1e9 / 8},
    /* The data counters are in units of 4 bytes. */
    {JM_COUNTER, "jobmeter_node_infiniband_received_bytes_total", "Data received.", 4},
    {JM_COUNTER, "jobmeter_node_infiniband_sent_bytes_total", "Data sent.", 4},
    {JM_COUNTER, "jobmeter_node_infiniband_received_packets_total", "Packets received.", 1},
    {JM_COUNTER, "jobmeter_node_infiniband_sent_packets_total", "Packets sent.", 1},
    {JM_COUNTER, "jobmeter_node_infiniband_send_wait_ticks_total",
     "Ticks in which the port had data but could not send.", 1},
    {JM_COUNTER, "jobmeter_node_infiniband_send_discards_total", "Packets not sent.", 1},
    {JM_COUNTER, "jobmeter_node_infiniband_receive_errors_total", "Faulty packets received.", 1},
    {JM_COUNTER, "jobmeter_node_infiniband_symbol_errors_total", "Errors on the lanes.", 1},
    {JM_COUNTER, "jobmeter_node_infiniband_link_downs_total", "Times that the link went down.", 1},
};

static const char *const files[JM_COUNT(metrics)] = {
    "state",
    "rate",
    "counters/port_rcv_data",
    "counters/port_xmit_data",
    "counters/port_rcv_packets",
    "counters/port_xmit_packets",
    "counters/port_xmit_wait",
    "counters/port_xmit_discards",
    "counters/port_rcv_errors",
    "counters/symbol_error",
    "counters/link_downed",
};

struct counter {
    struct jm_source source;
    struct jm_slot slot;
    struct jm_backoff backoff;
    int failure;
};

struct port {
    char *dir;
    char *labels;
    bool listed;
    bool up;
    bool was_ever_up;
    struct counter counters[JM_COUNT(metrics)];
};

struct infiniband {
    struct port *ports;
    size_t port_count;
    char device[NAME_MAX + 1]; /* Whose ports are being listed. */
};

static void visit_port(void *state, struct jm_sampling *sampler, const char *path, const char *name)
{
    struct infiniband *infiniband = state;
    for (size_t i = 0; i < infiniband->port_count; i++) {
        if (strcmp(infiniband->ports[i].dir, path) == 0) {
            infiniband->ports[i].listed = true;
            return;
        }
    }
    if (infiniband->port_count == MAX_PORTS) {
        jm_note_too_many(sampler, MAX_PORTS, "ports");
        return;
    }
    struct jm_buffer labels = {0};
    jm_add_label(&labels, "device", infiniband->device);
    jm_add_label(&labels, "port", name);
    struct port port = {.dir = strdup(path), .labels = jm_buffer_take(&labels), .listed = true};
    if (port.dir && port.labels && JM_ARRAY_PUSH(infiniband->ports, infiniband->port_count)) {
        infiniband->ports[infiniband->port_count - 1] = port;
    } else {
        free(port.dir);
        free(port.labels);
    }
}

static void visit_device(void *state, struct jm_sampling *sampler, const char *path,
                         const char *name)
{
    struct infiniband *infiniband = state;
    char dir[PATH_MAX];
    if (jm_is_excluded(sampler, name) || jm_path(dir, sizeof dir, "%s/ports", path) < 0)
        return;
    jm_copy_text(infiniband->device, sizeof infiniband->device, name);
    int rc = jm_list(sampler, dir, "", visit_port, infiniband);
    if (rc < 0)
        jm_note(sampler, rc, NULL);
}

static int list_ports(struct infiniband *infiniband, struct jm_sampling *sampler)
{
    char dir[PATH_MAX];
    jm_path(dir, sizeof dir, "%s/class/infiniband", sampler->roots.sys);
    for (size_t i = 0; i < infiniband->port_count; i++)
        infiniband->ports[i].listed = false;
    int rc = jm_list(sampler, dir, "", visit_device, infiniband);
    if (rc == 0 && infiniband->port_count == 0)
        return jm_fail(&sampler->err, -ENODEV, "%s: no ports, or all are excluded", dir);
    return rc;
}

static int read_value(struct jm_sampling *sampler, struct port *port, size_t index)
{
    struct counter *counter = &port->counters[index];
    bool often = index >= FIRST_COUNTER && index < FIRST_SLOW_COUNTER;
    int rc = jm_source_read(sampler, often ? &counter->source : NULL, port->dir, files[index]);
    if (rc < 0)
        return rc;
    const char *at = sampler->text.data;
    double value;
    uint64_t reading;
    if (index == UP && at[0] >= '0' && at[0] <= '9' && at[1] == ':') {
        value = port->up = jm_starts_with(at, PORT_ACTIVE);
        port->was_ever_up |= port->up;
    } else if (index >= FIRST_COUNTER && jm_take_number(&at, &reading)) {
        value = (double)jm_rise(&counter->slot, reading);
    } else if (index != RATE || !jm_take_decimal(&at, &value)) {
        return jm_garbled(sampler, port->dir, files[index]);
    }
    jm_emit(sampler, &counter->slot, &metrics[index], port->labels, value);
    return 0;
}

/* Each read is a command to the adapter's firmware, and each failure may be a line in the
 * kernel's log. */
static void sample_value(struct jm_sampling *sampler, struct port *port, size_t index)
{
    struct counter *counter = &port->counters[index];
    if (jm_backoff_is_due(&counter->backoff, sampler->now)) {
        counter->failure = read_value(sampler, port, index);
        jm_backoff_update(&counter->backoff, sampler->now, counter->failure < 0);
    }
    /* Not every adapter has every counter, but one without data counters is as good as unseen. */
    if (counter->failure == 0 || (counter->failure == -ENOENT && index >= FIRST_SLOW_COUNTER))
        return;
    jm_error_set(&sampler->err,
                 "%s/%s: %s; it is tried ever less often, and never if %s names the adapter",
                 port->dir, files[index], strerror(-counter->failure), JM_EXCLUDE_VARIABLE);
    jm_note(sampler, counter->failure, "a counter cannot be read");
}

static void sample_port(struct jm_sampling *sampler, struct port *port)
{
    if (sampler->slow)
        sample_value(sampler, port, UP);
    if (!port->was_ever_up)
        return;
    if (sampler->slow && port->up)
        sample_value(sampler, port, RATE);
    size_t end = sampler->slow ? JM_COUNT(metrics) : FIRST_SLOW_COUNTER;
    for (size_t i = FIRST_COUNTER; i < end; i++)
        sample_value(sampler, port, i);
}

/* A port that comes back starts afresh. */
static void forget_port(struct port *port)
{
    for (size_t i = 0; i < JM_COUNT(metrics); i++)
        jm_source_close(&port->counters[i].source);
    memset(port->counters, 0, sizeof port->counters);
}

static int infiniband_sample(void *state, struct jm_sampling *sampler)
{
    struct infiniband *infiniband = state;
    int rc = sampler->slow ? list_ports(infiniband, sampler) : 0;
    for (size_t i = 0; i < infiniband->port_count; i++) {
        if (infiniband->ports[i].listed)
            sample_port(sampler, &infiniband->ports[i]);
        else
            forget_port(&infiniband->ports[i]);
    }
    return rc;
}

static void infiniband_close(void *state)
{
    struct infiniband *infiniband = state;
    for (size_t i = 0; i < infiniband->port_count; i++) {
        forget_port(&infiniband->ports[i]);
        free(infiniband->ports[i].dir);
        free(infiniband->ports[i].labels);
    }
    free(infiniband->ports);
}

const struct jm_collector jm_collector_infiniband = {
    .name = "infiniband",
    .what = "InfiniBand",
    .absent = "this node has no adapter",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct infiniband),
    .sample = infiniband_sample,
    .close = infiniband_close,
};
