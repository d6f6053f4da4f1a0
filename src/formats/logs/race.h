/* A log may count steps in several ways at once: under TensorBoard's tags, or in lines of different
 * wording. The first count that rises is followed, until it falls silent and another goes on. */
#ifndef JM_FORMATS_LOGS_RACE_H
#define JM_FORMATS_LOGS_RACE_H

#include "formats/logs/timeline.h"

enum {
    JM_RACE_RUNNERS = 32,
    JM_RACE_LEAD = 3
};

struct jm_runner {
    uint64_t key;
    size_t count;
    struct jm_step_report reports[JM_RACE_LEAD];
};

/* All zeroes is a race that has not begun. */
struct jm_race {
    bool has_leader;
    uint64_t leader;
    uint64_t step;                             /* The leader's last. */
    struct jm_runner runners[JM_RACE_RUNNERS]; /* Those heard since the leader. */
    size_t runner_count;
    struct jm_runner passed;
};

/* Returns the reports that are now to be used, oldest first; maybe none. */
const struct jm_runner *jm_race_offer(struct jm_race *race, uint64_t key,
                                      struct jm_step_report report);

#endif
