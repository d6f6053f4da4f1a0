/* When the run that prints a launch's report should stop waiting for the other ranks. No I/O. */
#ifndef JM_AGENT_GATHERING_H
#define JM_AGENT_GATHERING_H

#include <stdbool.h>
#include <stddef.h>

#include "metrics/profile.h"

/* The launcher kills the other ranks only once this one has ended. */
#define JM_AFTER_FAILURE_SECONDS 2.0
/* A rank that has not shown itself this long after the others is on no shared archive, or in no
 * run. */
#define JM_ARRIVAL_SECONDS 5.0

/* One look at a launch's parts. Start with all zeroes. */
struct jm_roll_call {
    size_t runs;
    size_t going; /* In parts that still beat. */
    bool failed;
    /* The lowest rank that has ended and may print the report: rank 0, or one that failed with MPI
     * still open. Valid if `has_speaker`. */
    bool has_speaker;
    int32_t speaker;
};

void jm_roll_call_add(struct jm_roll_call *call, const struct jm_profile *part,
                      enum jm_part_state state);

struct jm_gathering {
    size_t expected_runs;
    size_t seen_runs;
    double arrival_time; /* When the latest run was first seen; begin with this run's start. */
    double failure_time; /* When a failure was first seen; begin with NAN. */
};

bool jm_gathering_is_over(struct jm_gathering *gathering, struct jm_roll_call call, double now);

#endif
