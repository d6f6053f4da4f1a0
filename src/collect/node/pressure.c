#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/node/source.h"

static const struct jm_node_metric metrics[] = {
    {JM_COUNTER, "jobmeter_node_pressure_waiting_seconds_total",
     "Time in which some task waited for the resource.", 1e-6},
    {JM_COUNTER, "jobmeter_node_pressure_stalled_seconds_total",
     "Time in which all busy tasks waited for the resource.", 1e-6},
};

static const char *const line_starts[JM_COUNT(metrics)] = {"some ", "full "};

static const struct resource {
    const char *file;
    const char *labels;
    bool has_full;
} resources[] = {
    {"pressure/cpu", "resource=\"cpu\"", false}, /* "full" is undefined for a whole node. */
    {"pressure/io", "resource=\"io\"", true},
    {"pressure/memory", "resource=\"memory\"", true},
};

struct pressure {
    struct jm_source sources[JM_COUNT(resources)];
    struct jm_slot slots[JM_COUNT(resources)][JM_COUNT(metrics)];
};

static bool parse_total(const char *line, const char *start, uint64_t *microseconds)
{
    const char *at = jm_starts_with(line, start) ? strstr(line, "total=") : NULL;
    if (!at || at >= jm_next_line(line))
        return false;
    at += strlen("total=");
    return jm_take_number(&at, microseconds);
}

static int sample_resource(struct pressure *pressure, struct jm_sampling *sampler, size_t index)
{
    const struct resource *resource = &resources[index];
    int rc =
        jm_source_read(sampler, &pressure->sources[index], sampler->roots.proc, resource->file);
    if (rc < 0)
        return rc;
    const char *line = sampler->text.data;
    for (size_t i = 0; i < (resource->has_full ? 2 : 1); i++, line = jm_next_line(line)) {
        uint64_t total;
        if (!parse_total(line, line_starts[i], &total))
            return jm_garbled(sampler, sampler->roots.proc, resource->file);
        jm_emit_reading(sampler, &pressure->slots[index][i], &metrics[i], resource->labels, total);
    }
    return 0;
}

static int pressure_sample(void *state, struct jm_sampling *sampler)
{
    int rc = 0;
    bool measured = false;
    for (size_t i = 0; i < JM_COUNT(resources); i++) {
        if ((rc = sample_resource(state, sampler, i)) < 0)
            jm_note(sampler, rc, NULL);
        measured |= rc == 0;
    }
    return measured ? 0 : rc;
}

static void pressure_close(void *state)
{
    for (size_t i = 0; i < JM_COUNT(resources); i++)
        jm_source_close(&((struct pressure *)state)->sources[i]);
}

const struct jm_collector jm_collector_pressure = {
    .name = "pressure",
    .what = "pressure",
    .absent = "the kernel does not track it (it needs Linux 4.20 and psi=1)",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct pressure),
    .sample = pressure_sample,
    .close = pressure_close,
};
