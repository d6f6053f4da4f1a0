/* A tree of simulated nodes that run the real members, root, origins and totals. Only the network,
 * the clock and the disks are made up. A seed gives one run. */
#ifndef TESTS_SUPPORT_TREE_SIM_H
#define TESTS_SUPPORT_TREE_SIM_H

#include "tree/member.h"
#include "tree/root.h"

#define SIM_PERIOD_NS (500 * JM_NS_PER_MS)
#define SIM_ROOT 0

/* Chances are in thousandths, for each message. */
struct sim_faults {
    unsigned lost_requests, lost_replies, repeats, long_delays, failed_writes;
};

struct sim_shape {
    size_t nodes; /* With the root. */
    size_t fan_out;
    size_t jobs;   /* Node N runs job N % jobs. */
    size_t series; /* Counters of each node, all of which rise at every tick. */
    uint64_t seed;
};

struct sim_costs {
    double root_cpu_seconds;
    uint64_t root_bytes_in, root_bytes_out, root_batches, root_log_bytes;
};

struct sim;

/* These end the process if anything fails that should not, or a promise of the tree is broken. */
struct sim *sim_create(struct sim_shape shape);
void sim_destroy(struct sim *sim);
void sim_run(struct sim *sim, double seconds);

void sim_set_faults(struct sim *sim, struct sim_faults faults);
/* Whether the nodes' counters rise. */
void sim_set_working(struct sim *sim, bool working);

/* A killed node refuses connections and keeps its disk. One that is cut off stays silent. */
void sim_kill(struct sim *sim, size_t node);
void sim_start(struct sim *sim, size_t node);
void sim_cut(struct sim *sim, size_t node, bool cut);
/* Of a killed node. */
void sim_wipe(struct sim *sim, size_t node);

/* Adds to the first counter of the node's job, from a part that starts and ends at once. */
void sim_short_job(struct sim *sim, size_t node, double amount);

bool sim_is_alive(const struct sim *sim, size_t node);
/* What the nodes have counted in all, and what the root shows of that. */
double sim_counted(const struct sim *sim);
double sim_shown(const struct sim *sim);
/* Whether every counter of every job is the same at the root, and in its sum of all. */
bool sim_is_exact(const struct sim *sim);
/* The seconds since the living node that the root heard least lately was heard. */
double sim_longest_silence(const struct sim *sim);

struct jm_topology *sim_topology(const struct sim *sim);
size_t sim_depth(const struct sim *sim);
/* Since the last call. */
struct sim_costs sim_take_costs(struct sim *sim);

#endif
