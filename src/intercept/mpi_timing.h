/* One thread's time inside MPI: wall time for each call, and CPU time by windows.
 *
 * The CPU clock costs a system call, so it is read only at a mark: an entry or exit that comes a
 * window or more after the last mark. Each window's CPU time is shared out by wall time. A long
 * call or a long gap is a window of its own, and so comes out right. */
#ifndef JM_INTERCEPT_MPI_TIMING_H
#define JM_INTERCEPT_MPI_TIMING_H

#include "intercept/mpi_polls.h"
#include "intercept/ticks.h"
#include "segment/calls.h"

struct jm_timing {
    struct jm_calls_body *body;
    struct jm_calls_thread *slot;
    uint64_t next_mark;
    struct jm_polls polls;

    /* The window that began at the last mark. */
    uint64_t mark_ticks;
    int64_t mark_cpu_ns;
    long mark_sleeps; /* -1 if they were not counted. */
    uint64_t mark_totals[JM_ACCOUNT_COUNT];
    uint64_t estimated_ticks; /* Put down to polls that were not timed. */
    struct jm_calls_cell *poll_cell;
};

/* For a total that only this thread writes. The release keeps it behind the clearing of `entered`,
 * as the segment's reader needs. */
static inline void jm_add_alone(_Atomic uint64_t *total, uint64_t amount)
{
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                          memory_order_release);
}

/* For the calling thread, as it takes up and leaves a slot. */
void jm_timing_start(struct jm_timing *timing);
void jm_timing_stop(struct jm_timing *timing);

/* Ends the window now, and returns the time. Keeps errno. */
uint64_t jm_timing_mark(struct jm_timing *timing);

/* Returns the time again. */
static inline uint64_t jm_timing_mark_if_due(struct jm_timing *timing, uint64_t now)
{
    return __builtin_expect(now < timing->next_mark, 1) ? now : jm_timing_mark(timing);
}

/* These add the time of skipped polls to `cell`, as jm_polls_sample and jm_polls_end_spin give it.
 */
void jm_timing_add_sample(struct jm_timing *timing, struct jm_calls_cell *cell, uint64_t began,
                          uint64_t ended);
void jm_timing_end_spin(struct jm_timing *timing, struct jm_calls_cell *cell);

#endif
