/* When the run that prints a launch's report should stop waiting for the other ranks. No I/O. */
#ifndef JM_AGENT_GATHERING_H
#define JM_AGENT_GATHERING_H

#include <stdbool.h>
#include <stddef.h>

#include "metrics/profile.h"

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
