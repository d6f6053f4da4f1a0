#include "intercept/mpi_polls.h"

#include "intercept/ticks.h"

#define SPACING_NS 30000
#define MAX_STRIDE 64
/* These are multiples of the spacing. */
#define PAUSE 8
#define SPIN 4
#define MAX_OWED 32

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void jm_polls_start(struct jm_polls *polls, uint64_t now, double ns_per_tick)
{
    *polls = (struct jm_polls){.stride = 1,
                               .random = (uint32_t)now,
                               .spacing = (uint64_t)(SPACING_NS / ns_per_tick) + 1,
                               .sampled_at = now};
}

/* The number skipped varies, so that it cannot fall in step with a loop or with MPI's own habit of
 * doing more on every Nth poll. */
static void plan(struct jm_polls *polls, uint64_t span)
{
    uint64_t fitting = polls->spacing * (polls->planned + 1) / (span + 1);
    polls->stride = (uint32_t)least(least(fitting ? fitting : 1, 2 * polls->stride), MAX_STRIDE);
    polls->random = polls->random * 1664525 + 1013904223;
    polls->planned = polls->stride / 2 + (uint32_t)((uint64_t)polls->random * polls->stride >> 32);
    polls->to_skip = polls->planned;
}

uint64_t jm_polls_sample(struct jm_polls *polls, uint64_t began, uint64_t ended, uint64_t inside)
{
    uint64_t length = jm_ticks_between(began, ended);
    uint64_t span = jm_ticks_between(polls->sampled_at, ended);
    uint64_t timed = jm_ticks_between(polls->inside_then, inside);
    uint64_t untimed = jm_ticks_between(timed, span);
    bool paused = span > PAUSE * polls->spacing;

    /* One slow sample stands for slow polls that were missed. What it cannot claim from its own
     * span it claims from the next ones, but never from a pause. */
    uint64_t wanted = polls->planned * length + (paused || !polls->planned ? 0 : polls->owed);
    uint64_t skipped = least(wanted, untimed);
    polls->owed = paused ? 0 : least(wanted - skipped, MAX_OWED * polls->spacing);

    if (paused || timed > length) {
        jm_polls_end_run(polls);
    } else {
        polls->run_ticks += span;
        polls->run_inside += length + skipped;
        polls->spinning =
            polls->run_ticks > SPIN * polls->spacing && 2 * polls->run_inside > polls->run_ticks;
    }
    polls->sampled_at = ended;
    polls->inside_then = inside + skipped;
    plan(polls, span);
    return skipped;
}

uint64_t jm_polls_end_spin(struct jm_polls *polls, uint64_t now, uint64_t inside)
{
    jm_polls_end_run(polls);
    /* Another call came between, so the loop had already ended. */
    if (inside != polls->inside_then)
        return 0;
    uint64_t span = jm_ticks_between(polls->sampled_at, now);
    polls->sampled_at = now;
    polls->inside_then = inside + span;
    polls->to_skip = polls->planned = 0;
    polls->owed = 0;
    return span;
}
