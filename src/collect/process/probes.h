/* Looks at the states of a few tasks between samples, for groups whose time off CPU needs
 * explaining. What is seen goes into the groups' news. */
#ifndef JM_COLLECT_PROCESS_PROBES_H
#define JM_COLLECT_PROCESS_PROBES_H

#include "collect/process/forest.h"

/* All zeroes at first. */
struct jm_state_probes {
    struct jm_probe_target *targets; /* Those of one group are neighbours. */
    size_t count;
    size_t next_target;
    int64_t since_ns; /* The start of this spell of probing. */
    int64_t next_ns;
    uint64_t rounds;
};

void jm_state_probes_free(struct jm_state_probes *probes);

/* Chooses the tasks. They stay valid until the forest is next read. Returns 0 or -ENOMEM. */
int jm_state_probes_plan(struct jm_state_probes *probes, struct jm_forest *forest, int64_t now_ns);

void jm_state_probes_look(struct jm_state_probes *probes, struct jm_forest *forest, int64_t now_ns);

#endif
