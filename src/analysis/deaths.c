/* Finds which of a part's processes failed first. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "analysis/casualties.h"
#include "analysis/fate.h"
#include "analysis/names.h"
#include "base/array.h"

/* A signal to every rank reaches them all within this. */
#define TOGETHER_SECONDS 0.2
/* A launcher answers a failure with TERM, and hosts' clocks differ a little. */
#define TERM_DOUBT_SECONDS 0.3
#define SHELL_SIGNAL_BASE 128

int jm_death_signal(const struct jm_death *death)
{
    int signal = death->exit_code - SHELL_SIGNAL_BASE;
    return death->signal ? death->signal : signal > 0 && signal <= SIGSYS ? signal : 0;
}

double jm_death_order(const struct jm_death *death)
{
    return death->time + (death->signal == SIGTERM ? TERM_DOUBT_SECONDS : 0);
}

/* A launcher ends its ranks with the same signals that may have killed the first. */
static bool died_by_itself(const struct jm_casualty *first, const struct jm_outcome *outcome)
{
    if (!jm_is_dismissal(first->signal))
        return true;
    bool differs = first->followers > 0 && first->next_signal != first->signal;
    if (first->signal == SIGKILL && (differs || first->apart))
        return true;
    if (first->watched < first->place.size)
        return false;
    /* MPICH's launcher kills the others at once, and exits with the signal's number. */
    bool passed_on = first->place.launcher == JM_LAUNCHER_PMI && first->signal == SIGKILL &&
                     outcome->ending == JM_ENDING_FAILED && outcome->status == SIGKILL;
    return first->apart || differs || passed_on || first->followers == 0 ||
           first->next_time - first->time >= TOGETHER_SECONDS;
}

static struct jm_death death_of_casualty(const struct jm_casualty *casualty)
{
    struct jm_death death = {.time = casualty->time,
                             .place = casualty->place,
                             .pid = casualty->pid,
                             .signal = casualty->signal,
                             .exit_code = casualty->exit_code,
                             .followers = casualty->followers,
                             .restart_time = casualty->restart_time};
    memcpy(death.name, casualty->name, sizeof death.name);
    return death;
}

/* One that was asked to end is no failure, however it then did. */
static struct jm_death first_failed_run(const struct jm_profile *profile)
{
    struct jm_death first = {0};
    for (const struct jm_run *run = profile->runs; run < profile->runs + profile->run_count;
         run++) {
        bool failed =
            run->end == JM_RUN_SIGNALLED || (run->end == JM_RUN_EXITED && run->status > 0);
        struct jm_death death = {.time = run->end_time,
                                 .place = run->place,
                                 .signal = run->end == JM_RUN_SIGNALLED ? run->status : 0,
                                 .exit_code = run->end == JM_RUN_EXITED ? run->status : 0};
        if (failed && !run->asked.signal && death.time > 0 &&
            (first.time == 0 || jm_death_order(&death) < jm_death_order(&first)))
            first = death;
    }
    return first;
}

static void find_vanished(const struct jm_profile *profile, struct jm_part_end *out)
{
    out->all_vanished = profile->run_count > 0;
    bool is_cleared_up = profile->run_count > 0;
    for (size_t i = 0; i < profile->run_count; i++) {
        const struct jm_run *run = &profile->runs[i];
        bool vanished = run->end == JM_RUN_LOST && !run->asked.signal && run->end_time > 0 &&
                        run->place.launcher != JM_LAUNCHER_NONE;
        out->all_vanished &= vanished;
        is_cleared_up &= run->end == JM_RUN_LOST && run->end_time >= profile->beat_time;
        if (vanished && (out->vanished.time == 0 || run->end_time < out->vanished.time))
            out->vanished =
                (struct jm_death){.time = run->end_time, .place = run->place, .signal = SIGKILL};
    }
    out->unheard = is_cleared_up;
}

/* The launcher hears of an abort first, and kills that rank along with the others. */
static void prefer_abort(const struct jm_profile *profile, struct jm_death *death)
{
    const struct jm_rank_mpi *aborted = NULL;
    for (size_t i = 0; i < profile->tally.rank_count; i++) {
        const struct jm_rank_mpi *rank = &profile->tally.ranks[i];
        if (strcmp(rank->last_call, "MPI_Abort") == 0 &&
            (!aborted || rank->place.rank == death->place.rank))
            aborted = rank;
    }
    if (!aborted)
        return;
    bool is_same =
        death->place.launcher != JM_LAUNCHER_NONE && death->place.rank == aborted->place.rank;
    int signal = jm_death_signal(death);
    if (!is_same && signal && !jm_is_dismissal(signal))
        return;
    *death = (struct jm_death){.time = death->time > 0 ? death->time : profile->beat_time,
                               .place = aborted->place,
                               .exit_code = signal ? 0 : death->exit_code,
                               .aborted = true,
                               .followers = death->followers};
}

static int add_casualties(const struct jm_profile *profile, const struct jm_outcome *outcome,
                          struct jm_part_end *out)
{
    for (size_t i = 0; i < profile->casualty_count; i++) {
        const struct jm_casualty *casualty = &profile->casualties[i];
        if (!(casualty->time > 0) || !died_by_itself(casualty, outcome))
            continue;
        if (casualty->restart_time == 0) {
            if (out->death.time == 0 || casualty->place.launcher > out->death.place.launcher ||
                casualty->time < out->death.time)
                out->death = death_of_casualty(casualty);
        } else if (casualty->place.launcher == JM_LAUNCHER_TORCHRUN) {
            /* Any other launcher was started again by a script, which expected the failure. */
            if (!JM_ARRAY_PUSH(out->survived, out->survived_count))
                return -ENOMEM;
            out->survived[out->survived_count - 1] = death_of_casualty(casualty);
        }
    }
    return 0;
}

int jm_part_end_find(const struct jm_profile *profile, const struct jm_outcome *outcome,
                     struct jm_part_end *out)
{
    const struct jm_series *kills = jm_series_find(&profile->node, JM_COUNTER, JM_SERIES_OOM_KILLS);
    *out = (struct jm_part_end){.stop = profile->stop,
                                .death = first_failed_run(profile),
                                .oom_kills = kills ? kills->total : NAN};
    for (const struct jm_run *run = profile->runs; run < profile->runs + profile->run_count; run++)
        if (run->asked.signal && (!out->asked.signal || run->asked.time < out->asked.time))
            out->asked = run->asked;
    int rc = add_casualties(profile, outcome, out);
    prefer_abort(profile, &out->death);
    find_vanished(profile, out);
    /* A script that succeeds has dealt with the failures inside it. */
    if (outcome->ending == JM_ENDING_COMPLETED)
        out->death = (struct jm_death){0};
    return rc;
}
