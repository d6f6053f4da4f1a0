/* How a part, a launch or an attempt ended. Merging does not depend on order. */
#ifndef JM_ANALYSIS_OUTCOME_H
#define JM_ANALYSIS_OUTCOME_H

#include "metrics/profile.h"

enum jm_ending {
    JM_ENDING_UNKNOWN, /* No run is on record. */
    JM_ENDING_COMPLETED,
    JM_ENDING_FAILED,    /* `status` is the exit code. */
    JM_ENDING_SIGNALLED, /* `status` is the signal. */
    JM_ENDING_LOST,      /* `run` was killed. */
    JM_ENDING_SILENT,    /* Its node stopped writing. */
    JM_ENDING_RUNNING,
};

/* All zeroes is unknown. All but `ending` describe the run that failed first. */
struct jm_outcome {
    enum jm_ending ending;
    int status;
    bool hung; /* `run --on-hang kill` sent the signal. */
    double time;
    struct jm_place place;
    const char *host; /* Borrowed; may be NULL. */
};

struct jm_outcome jm_outcome_of_run(const struct jm_run *run, enum jm_part_state state,
                                    double beat_time);
struct jm_outcome jm_outcome_of_part(const struct jm_profile *profile, enum jm_part_state state);

/* Returns whether `from` now leads. */
bool jm_outcome_merge(struct jm_outcome *into, const struct jm_outcome *from);

static inline bool jm_outcome_is_failure(const struct jm_outcome *outcome)
{
    return outcome->ending > JM_ENDING_COMPLETED && outcome->ending < JM_ENDING_RUNNING;
}

#endif
