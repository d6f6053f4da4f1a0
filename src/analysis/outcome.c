#include "analysis/outcome.h"

#include <math.h>
#include <signal.h>

/* A launcher answers a failure with TERM, and hosts' clocks differ a little. */
#define TERM_DOUBT_SECONDS 1.0
/* An end that nobody saw is dated by the last write before it. */
#define UNSEEN_DOUBT_SECONDS 5.0

struct jm_outcome jm_outcome_of_run(const struct jm_run *run, enum jm_part_state state,
                                    double beat_time)
{
    struct jm_outcome outcome = {.time = isnan(run->end_time) ? beat_time : run->end_time,
                                 .hung = run->hung,
                                 .place = run->place};
    if (run->end == JM_RUN_EXITED) {
        outcome.ending = run->status <= 0 ? JM_ENDING_COMPLETED : JM_ENDING_FAILED;
        outcome.status = run->status;
    } else if (run->end == JM_RUN_SIGNALLED) {
        outcome.ending = JM_ENDING_SIGNALLED;
        outcome.status = run->status;
    } else if (run->end == JM_RUN_GOING) {
        if (state != JM_PART_DOOMED)
            outcome.ending = state == JM_PART_RUNNING ? JM_ENDING_RUNNING : JM_ENDING_SILENT;
    } else {
        outcome.ending = JM_ENDING_LOST;
    }
    return outcome;
}

struct jm_outcome jm_outcome_of_part(const struct jm_profile *profile, enum jm_part_state state)
{
    struct jm_outcome outer = {0}, nested = {0};
    for (size_t i = 0; i < profile->run_count; i++) {
        const struct jm_run *run = &profile->runs[i];
        struct jm_outcome outcome = jm_outcome_of_run(run, state, profile->beat_time);
        jm_outcome_merge(run->nested ? &nested : &outer, &outcome);
    }
    /* A script that succeeds has dealt with the failures inside it. */
    if (outer.ending != JM_ENDING_COMPLETED)
        jm_outcome_merge(&outer, &nested);
    return outer;
}

static int weight(const struct jm_outcome *outcome)
{
    return jm_outcome_is_failure(outcome) ? JM_ENDING_FAILED : (int)outcome->ending;
}

static double latest_time(const struct jm_outcome *outcome)
{
    if (isnan(outcome->time))
        return INFINITY;
    if (outcome->ending == JM_ENDING_LOST || outcome->ending == JM_ENDING_SILENT)
        return outcome->time + UNSEEN_DOUBT_SECONDS;
    bool terminated =
        outcome->ending == JM_ENDING_SIGNALLED && outcome->status == SIGTERM && !outcome->hung;
    return outcome->time + (terminated ? TERM_DOUBT_SECONDS : 0);
}

static bool leads(const struct jm_outcome *a, const struct jm_outcome *b)
{
    if (weight(a) != weight(b))
        return weight(a) > weight(b);
    if ((a->status == JM_STATUS_UNKNOWN) != (b->status == JM_STATUS_UNKNOWN))
        return b->status == JM_STATUS_UNKNOWN;
    if (latest_time(a) != latest_time(b))
        return latest_time(a) < latest_time(b);
    if (a->place.rank != b->place.rank)
        return a->place.rank < b->place.rank;
    return a->ending != b->ending ? a->ending < b->ending : a->status < b->status;
}

bool jm_outcome_merge(struct jm_outcome *into, const struct jm_outcome *from)
{
    if (!leads(from, into))
        return false;
    *into = *from;
    return true;
}
