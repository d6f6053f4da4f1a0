/* The ways in which processes join a forest. Each returns 0 or -ENOMEM. */
#ifndef JM_COLLECT_PROCESS_DISCOVER_H
#define JM_COLLECT_PROCESS_DISCOVER_H

#include "collect/process/forest.h"

/* The supervisors' children; where the kernel lists no children, all their descendants. */
int jm_discover_roots(struct jm_forest *forest);

/* The children that a read of `parent` left in `forest->found`. */
int jm_discover_children(struct jm_forest *forest, struct jm_member *parent);

/* Sighted processes, living or not, and their places. Reorders `sightings`. */
int jm_discover_sighted(struct jm_forest *forest, struct jm_steady_clock clock,
                        struct jm_sighting *sightings, size_t count);

#endif
