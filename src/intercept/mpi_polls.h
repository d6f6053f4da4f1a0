/* Times polls by sampling. Polls that come slowly are all timed. As they speed up, up to about 63
 * in a row are skipped, and the next one stands for them. Times are ticks; no clock is read here.
 */
#ifndef JM_INTERCEPT_MPI_POLLS_H
#define JM_INTERCEPT_MPI_POLLS_H

#include <stdbool.h>
#include <stdint.h>

struct jm_polls {
    uint32_t to_skip; /* The caller lowers it for each poll that it does not time. */
    bool spinning;    /* The thread has done little but poll for a while. */

    uint32_t planned; /* What `to_skip` began as. */
    uint32_t stride;
    uint32_t random;
    uint64_t spacing;     /* Aimed at between samples. */
    uint64_t sampled_at;  /* The end of the last sample. */
    uint64_t inside_then; /* The thread's time in MPI at that point. */
    uint64_t owed;        /* Estimated, but more than the time that had passed. */
    uint64_t run_ticks;   /* Since the last pause, with... */
    uint64_t run_inside;  /* ...the part spent in polls. */
};

void jm_polls_start(struct jm_polls *polls, uint64_t now, double ns_per_tick);

/* After a timed poll. `inside` is the thread's time in MPI so far, that poll included. Returns the
 * time of the polls that were skipped before it, which the caller adds to `inside`. */
uint64_t jm_polls_sample(struct jm_polls *polls, uint64_t began, uint64_t ended, uint64_t inside);

/* After a skipped poll that found something while `spinning`. It may have been long, since it can
 * copy a whole message. Returns the time since the last sample, as above. */
uint64_t jm_polls_end_spin(struct jm_polls *polls, uint64_t now, uint64_t inside);

/* For time that has been dealt with elsewhere, and what that added to the thread's time in MPI. */
static inline void jm_polls_overlook(struct jm_polls *polls, uint64_t ticks, uint64_t inside)
{
    polls->sampled_at += ticks;
    polls->inside_then += inside;
}

/* After a timed poll that found something: whatever follows is no part of the same spin. */
static inline void jm_polls_end_run(struct jm_polls *polls)
{
    polls->spinning = false;
    polls->run_ticks = polls->run_inside = 0;
}

#endif
