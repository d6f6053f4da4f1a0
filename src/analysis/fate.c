#include "analysis/fate.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/casualties.h"
#include "analysis/job.h"
#include "base/text.h"

/* A signal to every process may kill the job before it reaches the job's `run`. */
#define SIGNAL_SPREAD_SECONDS 0.2
/* A part is saved this often, with a little to spare. */
#define BEAT_SECONDS 3.0
/* A silent part that beat this much longer than another outlived it. */
#define OUTLIVING_SECONDS 10.0
/* A job may ask for its signal some minutes before its time is up. */
#define WARNING_SECONDS 300.0
#define WARNING_SHARE 0.1
#define TIMEOUT_STATUS 124
#define NEARLY_FULL 0.95
#define LARGE_SHARE 0.5

struct clues {
    const struct jm_job_part *died, *stopped, *vanished, *lost; /* The first, or the weightiest. */
    const struct jm_stop_request *asked;
    double deadline_time, limit_seconds;
    const struct jm_job_part *survivor; /* The part that was heard of last. */
};

static bool is_silent(const struct jm_job_part *part)
{
    return part->silent || part->end.unheard;
}

static double heard_until(const struct jm_job_part *part)
{
    return part->end_time - (is_silent(part) ? OUTLIVING_SECONDS : 0);
}

static bool died_before(const struct jm_job_part *a, const struct jm_job_part *b)
{
    const struct jm_death *left = &a->end.death, *right = &b->end.death;
    if (left->aborted != right->aborted && a->launch == b->launch)
        return left->aborted;
    return jm_death_order(left) < jm_death_order(right);
}

static void gather(struct clues *clues, const struct jm_job_part *part)
{
    const struct jm_part_end *end = &part->end;
    if (end->death.time > 0 && (!clues->died || died_before(part, clues->died)))
        clues->died = part;
    if (end->stop.reason > (clues->stopped ? clues->stopped->end.stop.reason : JM_STOP_NONE))
        clues->stopped = part;
    if (end->asked.signal && (!clues->asked || end->asked.time < clues->asked->time))
        clues->asked = &end->asked;
    if (end->stop.deadline_time > clues->deadline_time) {
        clues->deadline_time = end->stop.deadline_time;
        clues->limit_seconds = end->stop.limit_seconds;
    }
    if (end->vanished.time > 0 && !end->unheard &&
        (!clues->vanished || end->vanished.time < clues->vanished->end.vanished.time))
        clues->vanished = part;
    if (!clues->survivor || heard_until(part) > heard_until(clues->survivor))
        clues->survivor = part;
}

/* Whether the first death came before any request to end. */
static bool died_unasked(const struct clues *clues)
{
    if (!clues->died)
        return false;
    const struct jm_death *death = &clues->died->end.death;
    int signal = jm_death_signal(death);
    double spread = jm_is_dismissal(signal) && signal != SIGKILL ? SIGNAL_SPREAD_SECONDS : 0;
    return !clues->asked || death->time + spread < clues->asked->time;
}

/* A rank that misses its peer exits with an error, or aborts. */
static bool is_own_fault(const struct jm_death *death)
{
    int signal = jm_death_signal(death);
    return signal && signal != SIGTERM && signal != SIGABRT;
}

/* Slurm and MPICH answer a failure by killing every process, jobmeter's among them. */
static bool was_killed_after_failure(const struct jm_job_part *part, const struct clues *clues)
{
    if (!died_unasked(clues))
        return false;
    const struct jm_death *death = &clues->died->end.death;
    if (part->end_time > death->time)
        return true;
    bool spared_some = clues->asked || heard_until(clues->survivor) > death->time + BEAT_SECONDS;
    bool kills_all =
        !spared_some && (part->launch->scheduler_id || death->place.launcher == JM_LAUNCHER_PMI);
    return part->end_time > death->time - BEAT_SECONDS && (is_own_fault(death) || kills_all);
}

/* Launchers kill ranks along with their `run`s too, so one counts only if trouble came after. */
static bool vanished_first(const struct clues *clues)
{
    if (!clues->vanished || clues->stopped)
        return false;
    double time = clues->vanished->end.vanished.time;
    const struct jm_death *death = clues->died ? &clues->died->end.death : NULL;
    if (death && (death->time <= time || death->aborted || is_own_fault(death)))
        return false;
    return clues->asked ? clues->asked->time > time : death != NULL;
}

static bool was_lost(const struct jm_job_part *part, const struct clues *clues)
{
    if (part->end.stop.reason == JM_STOP_NODE_LOST)
        return true;
    if (part == clues->vanished && part->end.all_vanished && part->launch->part_count > 1)
        return vanished_first(clues);
    if (!is_silent(part) || part->end.asked.signal || part->host == clues->survivor->host ||
        heard_until(clues->survivor) < part->end_time)
        return false;
    enum jm_stop_reason reason = clues->stopped ? clues->stopped->end.stop.reason : JM_STOP_NONE;
    if (reason == JM_STOP_NODE_FAILED)
        return true;
    /* A node that is told to end may be killed before it has written that down. */
    bool told = (reason != JM_STOP_NONE && reason != JM_STOP_REQUEUED) ||
                (clues->asked && clues->asked->time < part->end_time);
    return !(told && (!clues->asked || clues->asked->time < part->end_time + BEAT_SECONDS)) &&
           !was_killed_after_failure(part, clues);
}

static bool ran_out_of_memory(const struct jm_job_part *part, const struct jm_death *death)
{
    /* The cgroup may hold other jobs too, so a kill in it is not enough. */
    bool killed = jm_death_signal(death) == SIGKILL;
    double room = fmin(part->allotted.memory_bytes, part->machine.memory_bytes);
    if (part->end.oom_kills > 0)
        return killed || part->peak_rss_bytes >= LARGE_SHARE * room;
    return killed && part->peak_rss_bytes >= NEARLY_FULL * room;
}

/* The earliest at which timeout, given these words, sends KILL. */
static double seconds_until_kill(const char *words)
{
    static const char units[] = "mhd";
    static const double seconds_in[] = {60, 3600, 86400};
    double limit = 0;
    for (const char *word = words; (word = strchr(word, ' '));) {
        bool is_signal = jm_starts_with(++word, "-s ") || jm_starts_with(word, "--signal ");
        bool is_delay = jm_starts_with(word, "-k") || jm_starts_with(word, "--kill-after");
        if (is_signal)
            word = strchr(word, ' ') + 1;
        if (is_signal || (word[0] == '-' && !is_delay))
            continue;
        char *end;
        double number = strtod(word + strcspn(word, "0123456789."), &end);
        const char *unit = *end ? strchr(units, *end) : NULL;
        limit += number * (unit ? seconds_in[unit - units] : 1);
        if (!is_delay)
            return number > 0 ? limit : INFINITY;
        word = end;
    }
    return INFINITY;
}

/* With KILL, timeout ends as it would if anything else had killed its command. */
static bool is_under_timeout(const struct jm_job_part *part, const struct jm_death *death)
{
    const char *command = part->launch->command ? part->launch->command : "";
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    if (!jm_starts_with(slash ? slash + 1 : command, "timeout "))
        return false;
    if (jm_death_signal(death) == SIGKILL &&
        part->end_time - part->start_time + SIGNAL_SPREAD_SECONDS >= seconds_until_kill(command))
        return true;
    return part->outcome.ending == JM_ENDING_FAILED && part->outcome.status == TIMEOUT_STATUS;
}

static struct jm_fate fate_of_death(const struct jm_job_part *part, const struct jm_death *death)
{
    int signal = jm_death_signal(death);
    bool alone = death->place.launcher == JM_LAUNCHER_NONE;
    enum jm_fate_kind kind = JM_FATE_FAILED;
    if (ran_out_of_memory(part, death))
        kind = JM_FATE_OUT_OF_MEMORY;
    else if (signal == SIGXCPU || is_under_timeout(part, death))
        kind = JM_FATE_TIME_LIMIT;
    else if (signal == SIGPIPE ? alone : jm_is_dismissal(signal) && signal != SIGKILL && alone)
        kind = JM_FATE_NONE;
    return (struct jm_fate){.kind = kind, .time = death->time, .part = part, .death = death};
}

static struct jm_fate fate_as_told(const struct clues *clues)
{
    static const enum jm_fate_kind kinds[] = {
        [JM_STOP_CANCELLED] = JM_FATE_CANCELLED,   [JM_STOP_REQUEUED] = JM_FATE_PREEMPTED,
        [JM_STOP_TIME_LIMIT] = JM_FATE_TIME_LIMIT, [JM_STOP_PREEMPTED] = JM_FATE_PREEMPTED,
        [JM_STOP_EVICTED] = JM_FATE_PREEMPTED,     [JM_STOP_OUT_OF_MEMORY] = JM_FATE_OUT_OF_MEMORY,
        [JM_STOP_NODE_FAILED] = JM_FATE_NODE_LOST, [JM_STOP_NODE_LOST] = JM_FATE_NODE_LOST,
    };
    const struct jm_job_part *part = clues->stopped;
    const struct jm_stop *stop = &part->end.stop;
    bool is_here = stop->reason == JM_STOP_OUT_OF_MEMORY || stop->reason == JM_STOP_NODE_LOST ||
                   stop->reason == JM_STOP_EVICTED;
    bool died_of_it = stop->reason == JM_STOP_OUT_OF_MEMORY && part->end.death.time > 0;
    return (struct jm_fate){.kind = kinds[stop->reason],
                            .time = stop->time > 0 ? stop->time : part->end_time,
                            .part = is_here ? part : NULL,
                            .death = died_of_it ? &part->end.death : NULL,
                            .stop = stop};
}

static bool met_deadline(const struct clues *clues, const struct jm_job_attempt *attempt,
                         double time)
{
    double early = clues->asked ? fmin(WARNING_SECONDS, WARNING_SHARE * clues->limit_seconds) : 0;
    /* A limit that was raised meanwhile leaves the old one far behind. */
    return clues->deadline_time > 0 && time >= clues->deadline_time - early - BEAT_SECONDS &&
           time <= clues->deadline_time + WARNING_SECONDS &&
           (clues->asked || jm_outcome_is_failure(&attempt->outcome));
}

/* For an attempt that was ended from outside, by someone who gave no reason. */
static struct jm_fate fate_untold(const struct clues *clues, const struct jm_job_attempt *attempt,
                                  bool restarted)
{
    const struct jm_outcome *outcome = &attempt->outcome;
    struct jm_fate fate = {.time = clues->asked ? clues->asked->time : attempt->end_time};
    bool terminated = clues->asked
                          ? clues->asked->signal == SIGTERM
                          : outcome->ending == JM_ENDING_SIGNALLED && outcome->status == SIGTERM;
    if (met_deadline(clues, attempt, fate.time) ||
        (clues->asked && strcmp(clues->asked->sender, "timeout") == 0))
        fate.kind = JM_FATE_TIME_LIMIT;
    else if (restarted && terminated &&
             (jm_outcome_is_failure(outcome) || attempt->lead->scheduler_id))
        fate.kind = JM_FATE_PREEMPTED;
    else if (restarted && !clues->asked && is_silent(clues->survivor))
        fate.kind = JM_FATE_NODE_LOST;
    return fate;
}

static bool died_before_stop(const struct clues *clues)
{
    const struct jm_stop *stop = &clues->stopped->end.stop;
    double time = stop->time > 0 ? stop->time : clues->stopped->end_time;
    return clues->died->end.death.time < time - BEAT_SECONDS;
}

static struct jm_fate judge(const struct clues *clues, const struct jm_job_attempt *attempt,
                            bool restarted)
{
    if (clues->lost && clues->lost->end.stop.reason != JM_STOP_NODE_LOST)
        return (struct jm_fate){
            .kind = JM_FATE_NODE_LOST, .time = clues->lost->end_time, .part = clues->lost};
    if (vanished_first(clues))
        return fate_of_death(clues->vanished, &clues->vanished->end.vanished);
    if (died_unasked(clues) && (!clues->stopped || died_before_stop(clues))) {
        struct jm_fate fate = fate_of_death(clues->died, &clues->died->end.death);
        bool dismissed =
            fate.kind == JM_FATE_FAILED && jm_is_dismissal(jm_death_signal(fate.death));
        if (fate.kind != JM_FATE_NONE && !(dismissed && met_deadline(clues, attempt, fate.time)))
            return fate;
    }
    if (clues->stopped)
        return fate_as_told(clues);
    if (attempt->outcome.ending == JM_ENDING_RUNNING)
        return (struct jm_fate){0};
    return fate_untold(clues, attempt, restarted);
}

int jm_job_settle_fates(struct jm_job *job)
{
    struct clues *all = calloc(job->attempt_count, sizeof *all);
    if (!all)
        return -ENOMEM;
    for (size_t i = 0; i < job->part_count; i++)
        gather(&all[job->parts[i].launch->attempt], &job->parts[i]);
    for (struct jm_job_part *part = job->parts; part < job->parts + job->part_count; part++) {
        struct clues *clues = &all[part->launch->attempt];
        part->end.lost = was_lost(part, clues);
        if (part->end.lost && (!clues->lost || part->end_time < clues->lost->end_time))
            clues->lost = part;
    }
    for (size_t i = 0; i < job->attempt_count; i++) {
        struct jm_job_attempt *attempt = &job->attempts[i];
        if (!all[i].survivor || (attempt->outcome.hung && !all[i].lost))
            continue;
        attempt->fate = judge(&all[i], attempt, i + 1 < job->attempt_count);
        attempt->fate.asked = all[i].asked;
        attempt->fate.limit_seconds = all[i].limit_seconds;
    }
    free(all);
    return 0;
}
