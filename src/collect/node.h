/* Samples every collector of this node and of this process's cgroup. One thread at a time. */
#ifndef JM_COLLECT_NODE_H
#define JM_COLLECT_NODE_H

#include <stdbool.h>
#include <stddef.h>

#include "analysis/names.h"
#include "collect/roots.h"
#include "metrics/series.h"

struct jm_node;

/* Samples go into `into`, which must outlive the node and may hold an earlier agent's values. Does
 * no I/O. Returns 0 or -ENOMEM. */
int jm_node_create(struct jm_roots roots, struct jm_series_set *into, struct jm_node **out);
void jm_node_destroy(struct jm_node *node);

/* Gauges observe their value, and counters add their increase since the last sample. What is slow
 * to read or to change is read less often, unless this is the first sample or the `last`. Never
 * blocks on a file system that may hang. */
void jm_node_sample(struct jm_node *node, double now, bool last);

/* Whether a thread of any node in this process, destroyed or not, is waiting for a file system. The
 * process may then never finish exiting, so its parent must not wait for it. */
bool jm_node_may_be_stuck(void);

struct jm_collector_status {
    const char *name;   /* "energy". */
    const char *what;   /* For people: "energy", "InfiniBand". */
    int code;           /* 0, or the last failure. -ENODEV: this node has no such thing.
                         * -ECANCELED: the user excluded it. */
    const char *reason; /* A short clause: "no permission". NULL if it works. */
    const char *detail; /* For `doctor`: the file, and what would make it readable. */
    bool partial;       /* It works, but for what `code`, `reason` and `detail` describe. */
};

/* The texts last until the next sample. */
size_t jm_node_collector_count(void);
struct jm_collector_status jm_node_status(const struct jm_node *node, size_t index);

#endif
