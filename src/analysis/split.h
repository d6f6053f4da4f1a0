/* Divides wall time into what a rank was doing. */
#ifndef JM_ANALYSIS_SPLIT_H
#define JM_ANALYSIS_SPLIT_H

#include "metrics/profile.h"

enum jm_use {
    JM_USE_COMPUTE,
    JM_USE_MPI,
    JM_USE_IO,
    JM_USE_CPU_WAIT,
    JM_USE_IDLE,
    JM_USE_DOWN,       /* No launch was running. */
    JM_USE_UNMEASURED, /* The ranks were out of sight. */
    JM_USE_COUNT,
};

/* Every value is finite and at least 0. All zeroes is no time, with nothing known. */
struct jm_split {
    double seconds[JM_USE_COUNT];
    bool known[JM_USE_COUNT]; /* If not, any such time lies in the other uses. */
};

/* A rank's life, cut to `max_seconds`. Takes any values, since its sources have different clocks,
 * are estimates in part, and may contradict each other. */
struct jm_split jm_split_life(struct jm_activity activity, struct jm_call_time calls,
                              double max_seconds);

/* For `seconds` that were timed inside file calls. What I/O lacks of them passed for computing in
 * the kernel, for waiting to do that, or for sleep. Computing keeps `user_seconds`, so I/O that ran
 * beside it takes nothing away. */
void jm_split_raise_io(struct jm_split *split, double seconds, double user_seconds);

double jm_split_total(const struct jm_split *split);
void jm_split_add(struct jm_split *into, const struct jm_split *from, double factor);

/* Makes the total `seconds`: what is missing goes to `rest`, and an excess shrinks every use. */
void jm_split_fit(struct jm_split *split, double seconds, enum jm_use rest);

#endif
