/* Splits the wall time of a group of processes, one interval after another, into running, waiting
 * for a CPU, waiting for storage and sleep. docs/time.md gives the rules. All times are seconds. */
#ifndef JM_ANALYSIS_ACTIVITY_H
#define JM_ANALYSIS_ACTIVITY_H

#include <stdbool.h>

#include "metrics/profile.h"

/* What probes found the group doing. Each look counts once, for the first of these that held. */
struct jm_look_counts {
    unsigned runnable;
    unsigned blocked;
    unsigned asleep;
};

/* What is known of one interval. Times are summed over the group's tasks. */
struct jm_interval {
    double alive;
    double cpu;
    double wait;        /* NAN if the kernel does not say. */
    double unseen_cpu;  /* The part of `cpu` that came to light only when a process was reaped. */
    double unseen_wait; /* The same, of `wait`. */
    bool serial;        /* One task did it all, so what exceeds `alive` was only counted late. */

    double storage_bytes;
    double delay;      /* Delay accounting's time in block I/O, or NAN. */
    double node_stall; /* How long anything on the node waited for storage, or NAN. */
    bool ends_blocked; /* A process was in state D at the interval's end. */
    struct jm_look_counts looks;
};

/* What one interval tells the next. All zeroes at first. */
struct jm_activity_memory {
    double early; /* Active time that was counted before its interval. */
    double slept; /* Taken for sleep so far; active time that is counted late may replace it. */
    double last_slept; /* The part of that in the latest interval. */
    double seen_cpu;   /* These two fade, and give the recent ratio of waiting to running. */
    double seen_wait;
    double unexplained; /* Runnable time that probes saw, less what the kernel counted. */
    double blocked_share;
    double quiet;  /* Since the last reason to probe; 0 before the first. */
    double linger; /* How long probes go on without a reason. */
};

/* After a takeover, when all that is known of the earlier intervals is their sum. */
void jm_activity_resume(struct jm_activity_memory *memory, struct jm_activity so_far);

/* The interval's activity. It exceeds `alive` only by what earlier intervals left as sleep. */
struct jm_activity jm_activity_split(struct jm_activity_memory *memory,
                                     const struct jm_interval *interval);

/* Whether the next interval needs probes. Call once for each interval. */
bool jm_activity_needs_probes(struct jm_activity_memory *memory,
                              const struct jm_interval *interval);

/* Time in which no task is known to have run or waited for a CPU. */
double jm_interval_off_cpu(const struct jm_interval *interval);

/* The same activity in `alive` seconds: sleep gives way first, then the others in proportion. */
struct jm_activity jm_activity_fit(struct jm_activity whole, double alive);

void jm_activity_add(struct jm_activity *into, struct jm_activity from);

#endif
