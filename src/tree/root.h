/* The root of the tree: it places nodes, and passes verdicts on their batches. No I/O. Times in
 * nanoseconds are of one monotonic clock.
 *
 * Call jm_root_advance() after any other call, and again when it says. No hook may call back. */
#ifndef JM_TREE_ROOT_H
#define JM_TREE_ROOT_H

#include "tree/topology.h"
#include "tree/totals.h"

/* The last two must each be followed by jm_root_stored(), with their ticket. */
struct jm_root_hooks {
    /* An empty message means that memory ran out. */
    void (*reply)(void *context, void *asker, struct jm_span message);
    /* Puts all that the totals have logged on disk. Origins keep their parcels until then. */
    void (*sync)(void *context, uint64_t ticket);
    /* Stores notes: a run of jm_wire_span(), which lasts for the call. */
    void (*notes)(void *context, struct jm_span notes, uint64_t ticket);
    void *context;
};

struct jm_root;

/* The topology and the totals outlast it. 0 or -ENOMEM. */
int jm_root_create(int64_t period_ns, struct jm_topology *topology, struct jm_totals *totals,
                   struct jm_root_hooks hooks, struct jm_root **out);
/* Answers the children that wait. */
void jm_root_destroy(struct jm_root *root);

/* Each period. */
void jm_root_tick(struct jm_root *root, int64_t now_ns);
/* `time` is Unix seconds. Returns when it next has something to do, or INT64_MAX. */
int64_t jm_root_advance(struct jm_root *root, int64_t now_ns, double time);

/* After 0, `reply` is called for it once, perhaps before this returns. Fails as decoding,
 * jm_topology_join() or jm_combiner_take() does. */
int jm_root_receive(struct jm_root *root, int64_t now_ns, enum jm_tree_channel channel,
                    struct jm_span message, void *asker, struct jm_error *err);

void jm_root_stored(struct jm_root *root, int64_t now_ns, uint64_t ticket, bool stored);

#endif
