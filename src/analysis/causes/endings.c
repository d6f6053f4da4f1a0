#include "analysis/causes/endings.h"

#include <math.h>

#include "analysis/causes/checkpoints.h"
#include "analysis/causes/hang.h"
#include "formats/signals.h"

/* On another node the same restart shows as a death by TERM, or by a broken connection. */
static bool followed_another(const struct jm_job_part *part, const struct jm_death *death)
{
    const struct jm_job_launch *launch = part->launch;
    for (const struct jm_job_part *other = launch->parts;
         other < launch->parts + launch->part_count; other++)
        for (size_t i = 0; other != part && i < other->end.survived_count; i++)
            if (other->end.survived[i].time < death->time &&
                other->end.survived[i].restart_time > death->time)
                return true;
    return false;
}

static void visit_survived(const struct jm_case *c, jm_mishap_visitor *visit,
                           struct jm_findings *out)
{
    for (const struct jm_job_part *part = c->job->parts; part < c->job->parts + c->job->part_count;
         part++) {
        for (size_t i = 0; i < part->end.survived_count; i++) {
            const struct jm_death *death = &part->end.survived[i];
            struct jm_mishap mishap = {
                .attempt = &c->job->attempts[part->launch->attempt],
                .fate = {
                    .kind = JM_FATE_FAILED, .time = death->time, .part = part, .death = death}};
            if (!followed_another(part, death) && !jm_hang_explains(c->job, part, death))
                visit(c, &mishap, out);
        }
    }
}

static bool follows_hang(const struct jm_case *c, const struct jm_job_attempt *attempt)
{
    return jm_fatal_hang_of(c->job, attempt).explains_death;
}

/* A rank that gave up waiting, or a person who did, is no cause. */
static bool is_symptom(const struct jm_case *c, const struct jm_job_attempt *attempt)
{
    const struct jm_fate *fate = &attempt->fate;
    bool is_untold = fate->kind == JM_FATE_PREEMPTED && (!fate->stop || attempt->outcome.hung);
    return (fate->kind == JM_FATE_FAILED || is_untold) && follows_hang(c, attempt);
}

void jm_each_mishap(const struct jm_case *c, enum jm_fate_kind kind, jm_mishap_visitor *visit,
                    struct jm_findings *out)
{
    for (size_t i = 0; i < c->job->attempt_count; i++) {
        const struct jm_job_attempt *attempt = &c->job->attempts[i];
        if (attempt->fate.kind == kind && !is_symptom(c, attempt))
            visit(c, &(struct jm_mishap){.attempt = attempt, .fate = attempt->fate}, out);
    }
    if (kind == JM_FATE_FAILED)
        visit_survived(c, visit, out);
}

struct cost {
    struct jm_ledger_break parts;
    bool logged;
};

static bool was_survived(const struct jm_mishap *mishap)
{
    return mishap->fate.death && mishap->fate.death->restart_time > 0;
}

static bool is_last(const struct jm_case *c, const struct jm_mishap *mishap)
{
    return mishap->attempt == &c->job->attempts[c->job->attempt_count - 1] && !was_survived(mishap);
}

static struct cost cost_of(const struct jm_case *c, const struct jm_mishap *mishap)
{
    const struct jm_job_attempt *attempt = mishap->attempt;
    struct cost cost = {.parts.restarted = !is_last(c, mishap)};
    struct jm_ledger_break logged;
    double time = fmax(attempt->start_time, fmin(mishap->fate.time, attempt->end_time));
    bool ended_well = attempt->outcome.ending == JM_ENDING_COMPLETED;
    if (c->ledger && c->goodput->has_steps && jm_ledger_break_at(c->ledger, time, &logged) &&
        logged.restarted == cost.parts.restarted) {
        cost = (struct cost){logged, true};
        if (ended_well && !logged.restarted)
            cost.parts.redone_seconds = 0;
    } else if (was_survived(mishap)) {
        cost.parts.down_seconds = mishap->fate.death->restart_time - mishap->fate.time;
    } else {
        double worked =
            attempt->end_time - attempt->start_time - jm_fatal_hang_of(c->job, attempt).seconds;
        cost.parts.redone_seconds = ended_well ? 0 : fmax(worked, 0);
        if (cost.parts.restarted)
            cost.parts.down_seconds = fmax(0, attempt[1].start_time - attempt->end_time);
    }
    return cost;
}

struct jm_finding *jm_add_mishap(const struct jm_case *c, const struct jm_mishap *mishap,
                                 enum jm_cause cause, enum jm_scope scope, struct jm_findings *out)
{
    struct cost cost = cost_of(c, mishap);
    /* Work that a better interval would have kept is priced there. */
    double kept = cost.logged && cost.parts.restarted ? jm_checkpoint_plan(c).rescued_share : 0;
    double seconds = cost.parts.redone_seconds * (1 - kept) + cost.parts.down_seconds +
                     cost.parts.startup_seconds;
    struct jm_finding *finding =
        jm_findings_add(out, cause, scope, seconds / fmax(1, (double)mishap->shared_by));
    finding->grave = true;
    finding->decisive = is_last(c, mishap);
    /* It is named as such, but the hang is why the time ran out. */
    if (cause == JM_CAUSE_TIME_LIMIT && follows_hang(c, mishap->attempt))
        finding->lost_seconds = 0;
    finding->start_time = finding->end_time = mishap->fate.time;
    if (mishap->fate.part && scope != JM_SCOPE_JOB && scope != JM_SCOPE_UNKNOWN)
        jm_finding_set_host(finding, mishap->fate.part->host);
    finding->rank = jm_mishap_rank(mishap);
    return finding;
}

void jm_tell_cost(const struct jm_case *c, const struct jm_mishap *mishap,
                  struct jm_finding *finding)
{
    struct cost cost = cost_of(c, mishap);
    struct jm_buffer *out = &finding->evidence;
    struct jm_figure redone = jm_duration(cost.parts.redone_seconds);
    struct jm_figure down = jm_duration(cost.parts.down_seconds + cost.parts.startup_seconds);
    bool has_redone = cost.parts.redone_seconds > 0;
    if (cost.parts.restarted)
        jm_buffer_printf(out, " It took %s to get going again", down.text);
    if (cost.parts.restarted && cost.logged && has_redone)
        jm_buffer_printf(out, ", and %s of work was done twice.", redone.text);
    else if (cost.parts.restarted && has_redone)
        jm_buffer_printf(out, "; with no steps on record, the attempt's %s count as lost.",
                         redone.text);
    else if (cost.parts.restarted)
        jm_buffer_add_char(out, '.');
    else if (cost.logged && has_redone)
        jm_buffer_printf(out, " %s of work %s.", redone.text,
                         cost.parts.saved ? "came after its last checkpoint" : "had no checkpoint");
}

void jm_tell_when(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_buffer *out)
{
    struct jm_figure age = jm_duration(fmax(0, mishap->fate.time - mishap->attempt->start_time));
    if (c->job->attempt_count > 1)
        jm_buffer_printf(out, "%s into attempt %td", age.text,
                         mishap->attempt - c->job->attempts + 1);
    else
        jm_buffer_printf(out, "after %s", age.text);
}

int32_t jm_mishap_rank(const struct jm_mishap *mishap)
{
    const struct jm_death *death = mishap->fate.death;
    const struct jm_job_part *part = mishap->fate.part;
    if (!death || !part || death->place.launcher == JM_LAUNCHER_NONE)
        return -1;
    /* A `run` around a launcher further in, as under `srun torchrun`, stands for several ranks. */
    bool is_one = death->aborted || death->place.launcher >= part->ranks.sum.launcher ||
                  (size_t)death->place.size == part->launch->size;
    return is_one ? death->place.rank : -1;
}

void jm_tell_who(const struct jm_mishap *mishap, struct jm_buffer *out)
{
    if (jm_mishap_rank(mishap) >= 0)
        jm_buffer_printf(out, "Rank %d", jm_mishap_rank(mishap));
    else
        jm_buffer_add(out, "The job");
    if (mishap->fate.part && mishap->fate.part->host)
        jm_buffer_printf(out, " on %s", mishap->fate.part->host);
}

void jm_tell_how(const struct jm_death *death, struct jm_buffer *out)
{
    int signal = jm_death_signal(death);
    if (death->aborted)
        jm_buffer_add(out, "called MPI_Abort");
    else if (death->signal)
        jm_buffer_printf(out, "was killed by %s", jm_signal_name(signal).text);
    else if (signal)
        jm_buffer_printf(out, "exited with code %d (%s)", death->exit_code,
                         jm_signal_name(signal).text);
    else if (death->exit_code)
        jm_buffer_printf(out, "exited with code %d", death->exit_code);
    else
        jm_buffer_add(out, "ended without MPI_Finalize");
}

void jm_tell_death(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_buffer *out)
{
    const struct jm_death *death = mishap->fate.death;
    jm_tell_who(mishap, out);
    if (death->pid)
        jm_buffer_printf(out, " (pid %d, %s)", death->pid, death->name);
    jm_buffer_add_char(out, ' ');
    jm_tell_how(death, out);
    jm_buffer_add_char(out, ' ');
    jm_tell_when(c, mishap, out);
    size_t size = mishap->fate.part->launch->size;
    if (jm_mishap_rank(mishap) >= 0 && size > 1)
        jm_buffer_printf(out, ", the first of %zu ranks to fail", size);
    jm_buffer_add_char(out, '.');
}
