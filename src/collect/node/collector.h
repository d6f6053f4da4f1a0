/* What a collector is, and how it hands over its values. See docs/collectors.md. */
#ifndef JM_COLLECT_NODE_COLLECTOR_H
#define JM_COLLECT_NODE_COLLECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "collect/roots.h"
#include "metrics/series.h"

#define JM_COLLECTORS(X) \
    X(cpu)               \
    X(memory)            \
    X(swap)              \
    X(load)              \
    X(pressure)          \
    X(disk)              \
    X(filesystem)        \
    X(network)           \
    X(infiniband)        \
    X(temperature)       \
    X(energy)            \
    X(cgroup_cpu)        \
    X(cgroup_memory)

#define JM_EXCLUDE_VARIABLE "JOBMETER_EXCLUDE"

/* Why a collector fails, or measures only a part. */
struct jm_trouble {
    int code;
    const char *reason; /* Static; NULL to go by the code. */
    struct jm_error detail;
};

/* One sample in progress. */
struct jm_sampling {
    struct jm_roots roots;
    const char *exclude; /* Shell patterns, with commas between; or NULL. */
    struct jm_series_set *into;
    double now;
    bool slow; /* What is slow to read or to change is due. So in a collector's first sample. */
    bool last;
    struct jm_buffer text;      /* The file that was read last. */
    struct jm_error err;        /* Goes with the code that a collector returns. */
    struct jm_trouble *trouble; /* Of the collector at work. */
};

struct jm_node_metric {
    enum jm_series_kind kind;
    const char *name;
    const char *help;
    double scale; /* From the kernel's unit to the base unit. */
};

struct jm_collector {
    const char *name;
    const char *what;   /* For people. */
    const char *absent; /* The reason when its files do not exist; NULL if every node has them. */
    const char *remedy; /* For want of permission; may be NULL. */
    bool slow_only;
    const struct jm_node_metric *metrics;
    size_t metric_count;
    size_t state_size; /* The state starts as all zeroes. */
    /* A negative errno means that nothing could be measured, and backs the collector off. */
    int (*sample)(void *state, struct jm_sampling *sampler);
    void (*close)(void *state);
};

#define JM_DECLARE_COLLECTOR(name) extern const struct jm_collector jm_collector_##name;
JM_COLLECTORS(JM_DECLARE_COLLECTOR)

/* What is remembered of one series between samples. All zeroes at first. */
struct jm_slot {
    struct jm_series *series;
    uint64_t previous;
    uint64_t before_fall; /* Nonzero from a fall of the counter until its next rise. */
    bool known;
};

/* Observes a gauge, or adds to a counter. `labels` is NULL or like a="1",b="2". */
void jm_emit(struct jm_sampling *sampler, struct jm_slot *slot, const struct jm_node_metric *metric,
             const char *labels, double value);

/* The rise of one of the kernel's counters since the last call: 0 at first, and when it has been
 * reset or has wrapped. */
uint64_t jm_rise(struct jm_slot *slot, uint64_t reading);

/* Emits a gauge's reading, or a counter's rise. */
void jm_emit_reading(struct jm_sampling *sampler, struct jm_slot *slot,
                     const struct jm_node_metric *metric, const char *labels, uint64_t reading);

/* Appends name="value", after a comma if need be. */
void jm_add_label(struct jm_buffer *labels, const char *name, const char *value);

/* Records that a part is left out, with `sampler->err` as the detail. The first such note stands
 * until the next slow sample. */
void jm_note(struct jm_sampling *sampler, int code, const char *reason);

/* Notes that there are more than `most` of `things`. */
void jm_note_too_many(struct jm_sampling *sampler, size_t most, const char *things);

bool jm_is_excluded(const struct jm_sampling *sampler, const char *name);

/* Spaces out the tries of something that fails: 1 s, 2 s, 4 s, up to 5 minutes. */
struct jm_backoff {
    double retry_time;
    double delay_seconds; /* 0 while it works. */
};

void jm_backoff_update(struct jm_backoff *backoff, double now, bool failed);
bool jm_backoff_is_due(const struct jm_backoff *backoff, double now);

#endif
