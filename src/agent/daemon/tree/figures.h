/* The few figures that say at a glance how a node is doing. */
#ifndef JM_AGENT_DAEMON_TREE_FIGURES_H
#define JM_AGENT_DAEMON_TREE_FIGURES_H

#include "agent/daemon/daemon.h"

/* A note has them in this order, so new ones go last. */
enum jm_node_figure {
    JM_FIGURE_CPU_BUSY,
    JM_FIGURE_MEMORY_AVAILABLE,
    JM_FIGURE_MEMORY_SIZE,
    JM_FIGURE_LOAD,
    JM_FIGURE_JOBS,
    JM_FIGURE_COUNT,
};

/* Each is a key in JSON, and after JM_FIGURE_PREFIX the name of a series. */
extern const char *const jm_figure_names[JM_FIGURE_COUNT];
#define JM_FIGURE_PREFIX "jobmeter_node_"

/* The CPUs' busy share between readings. All zeroes is a new one. */
struct jm_cpu_meter {
    double busy_seconds, all_seconds, ratio;
};

/* Merges this node's view into `view`, and sets the figures: NAN where unknown. 0 or -ENOMEM. */
int jm_figures_read(struct jm_daemon *daemon, struct jm_cpu_meter *cpu, struct jm_series_set *view,
                    double figures[JM_FIGURE_COUNT]);

#endif
