/* hang: a launch makes no progress now, or made none in its worst stall. */
#include "analysis/causes/hang.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "analysis/casualties.h"
#include "analysis/causes.h"
#include "analysis/stall.h"
#include "base/array.h"
#include "formats/units.h"

/* torchrun gives its ranks 30 s to end, and a dying job still logs and calls MPI. */
#define DYING_SECONDS 45.0
#define DYING_BEATS 3
#define UNWINDING_SECONDS 10.0
#define SAMPLING_DOUBT_SECONDS 3.0

static bool is_whole(const struct jm_job_launch *launch)
{
    return launch->measured >= launch->size && !launch->out_of_sight;
}

/* With `run -- torchrun` on each node, each is a launch that has only some of the ranks. */
static bool go_together(const struct jm_job_launch *a, const struct jm_job_launch *b)
{
    return a == b || (!is_whole(a) && !is_whole(b) && a->start_time < b->end_time &&
                      b->start_time < a->end_time);
}

struct inquiry {
    const struct jm_job_part **parts; /* Of the launches that go together. */
    size_t part_count;
    struct jm_stall stall;
    const struct jm_fate *fate;
    bool failed; /* One of those launches did. */
    double end_time;
    const struct jm_death *timeout; /* Ended the stall, and the ranks were started again. */
};

/* False if there is no stall in them, or an earlier launch stands for them and `only_first`. */
static bool open_inquiry(const struct jm_job *job, const struct jm_job_launch *launch,
                         bool only_first, struct inquiry *out)
{
    *out = (struct inquiry){.fate = &job->attempts[launch->attempt].fate};
    bool has_stall = false, is_alone = is_whole(launch);
    for (size_t i = 0; i < (is_alone ? 1 : job->launch_count); i++) {
        const struct jm_job_launch *other = is_alone ? launch : job->launches[i];
        if (!go_together(launch, other))
            continue;
        if (only_first && !out->part_count && other != launch)
            return false;
        out->failed |= jm_outcome_is_failure(&other->outcome);
        out->end_time = fmax(out->end_time, other->end_time);
        for (size_t j = 0; j < other->part_count; j++) {
            const struct jm_progress *progress = &other->parts[j].progress;
            if (!JM_ARRAY_PUSH(out->parts, out->part_count))
                return false;
            out->parts[out->part_count - 1] = &other->parts[j];
            has_stall |= progress->latest.stance_count || progress->worst.stance_count;
            out->stall.hang_after_seconds =
                fmax(out->stall.hang_after_seconds, progress->hang_after_seconds);
        }
    }
    return has_stall && (out->stall.parts = calloc(out->part_count, sizeof *out->stall.parts));
}

static void close_inquiry(struct inquiry *inquiry)
{
    free(inquiry->parts);
    free(inquiry->stall.parts);
}

static void add_part(struct jm_stall *stall, const struct jm_job_part *part,
                     const struct jm_pulse *pulse)
{
    stall->parts[stall->part_count++] = (struct jm_stall_part){part->host, pulse};
}

static bool hangs_now(struct inquiry *inquiry)
{
    struct jm_stall *stall = &inquiry->stall;
    stall->part_count = stall->ended_ranks = 0;
    for (size_t i = 0; i < inquiry->part_count; i++) {
        const struct jm_job_part *part = inquiry->parts[i];
        if (part->progress.worst.ended_job)
            return false;
        if (part->outcome.ending == JM_ENDING_RUNNING)
            add_part(stall, part, &part->progress.latest);
        else if (!part->silent)
            stall->ended_ranks += part->ranks.sum.count;
    }
    jm_stall_measure(stall);
    return jm_stall_is_hang(stall, JM_STALL_TELL);
}

static double gravity(const struct jm_job_part *part)
{
    return part->progress.worst.ended_job ? INFINITY : jm_stall_gravity(&part->progress.worst);
}

static bool overlaps(const struct jm_pulse *pulse, const struct jm_pulse *moment)
{
    return pulse->stance_count && pulse->progress_time < moment->time &&
           pulse->time > moment->progress_time;
}

/* A rank died, and the others went on waiting for it. */
static bool followed_death(const struct inquiry *inquiry)
{
    return inquiry->fate->death && inquiry->stall.doing[JM_DOING_EXITED];
}

static bool was_waiting(const struct jm_stall *stall, struct jm_place place)
{
    for (size_t i = 0; i < stall->part_count; i++) {
        const struct jm_pulse *pulse = stall->parts[i].pulse;
        for (size_t j = 0; j < pulse->stance_count; j++) {
            enum jm_doing doing = pulse->stances[j].doing;
            if (jm_place_equal(pulse->stances[j].place, place))
                return stall->seen > 1 && (doing == JM_DOING_MPI || doing == JM_DOING_LOCK ||
                                           (doing == JM_DOING_COMPUTE && stall->gpu_is_busy));
        }
    }
    return true;
}

/* A rank that works alone and then crashes did not hang. Timeouts end in an error or an abort. */
static bool is_crash(const struct jm_stall *stall, const struct jm_death *death)
{
    int signal = jm_death_signal(death);
    bool is_rank = death->place.launcher == stall->launcher && stall->seen > 1;
    if (jm_is_dismissal(signal))
        return is_rank && stall->kind != JM_STALL_STOPPED && !was_waiting(stall, death->place);
    return (signal && signal != SIGABRT) || !was_waiting(stall, death->place);
}

static bool ended_in_crash(const struct inquiry *inquiry)
{
    const struct jm_fate *fate = inquiry->fate;
    if (fate->kind != JM_FATE_FAILED || !fate->death || followed_death(inquiry))
        return fate->kind == JM_FATE_OUT_OF_MEMORY;
    return is_crash(&inquiry->stall, fate->death);
}

static bool ends_stall(const struct jm_stall *stall, const struct jm_death *death)
{
    return death->time > stall->end_time - SAMPLING_DOUBT_SECONDS &&
           death->time < stall->end_time + UNWINDING_SECONDS;
}

/* Of the deaths that a launcher made good, the first at the stall's end, if it was a waiter's. */
static const struct jm_death *survived_timeout(const struct inquiry *inquiry)
{
    const struct jm_stall *stall = &inquiry->stall;
    const struct jm_death *first = NULL;
    for (size_t i = 0; i < inquiry->part_count; i++) {
        const struct jm_part_end *end = &inquiry->parts[i]->end;
        for (size_t j = 0; j < end->survived_count; j++)
            if (ends_stall(stall, &end->survived[j]) &&
                (!first || end->survived[j].time < first->time))
                first = &end->survived[j];
    }
    bool is_timeout = first && !stall->doing[JM_DOING_EXITED] && !is_crash(stall, first);
    return is_timeout && jm_stall_is_hang(stall, JM_STALL_FATAL) ? first : NULL;
}

/* The worst stall of any part, with what the others did meanwhile. */
static bool hung_before(struct inquiry *inquiry, enum jm_stall_question *question)
{
    const struct jm_job_part *lead = inquiry->parts[0];
    for (size_t i = 1; i < inquiry->part_count; i++)
        lead = gravity(inquiry->parts[i]) > gravity(lead) ? inquiry->parts[i] : lead;
    const struct jm_pulse *moment = &lead->progress.worst, *last = &lead->progress.latest;
    struct jm_stall *stall = &inquiry->stall;
    stall->part_count = stall->ended_ranks = 0;
    for (size_t i = 0; i < inquiry->part_count; i++) {
        const struct jm_job_part *part = inquiry->parts[i];
        if (part == lead || overlaps(&part->progress.worst, moment))
            add_part(stall, part, &part->progress.worst);
        else if (overlaps(&part->progress.latest, moment))
            add_part(stall, part, &part->progress.latest);
        else if (part->end_time < moment->time - SAMPLING_DOUBT_SECONDS)
            stall->ended_ranks += part->silent ? 0 : part->ranks.sum.count;
        else if (!moment->ended_job)
            return false;
    }
    jm_stall_measure(stall);
    inquiry->timeout = moment->ended_job ? NULL : survived_timeout(inquiry);
    bool died = inquiry->failed && !ended_in_crash(inquiry) &&
                last->beats - moment->beats <= DYING_BEATS &&
                (inquiry->end_time - moment->time <= DYING_SECONDS ||
                 last->progress_time == moment->progress_time);
    *question = died || inquiry->timeout || moment->ended_job ? JM_STALL_FATAL : JM_STALL_RECOVERED;
    return moment->ended_job || jm_stall_is_hang(stall, *question);
}

/* A launch whose `run` was killed has only its latest pulses. */
static bool froze_hanging(struct inquiry *inquiry)
{
    struct jm_stall *stall = &inquiry->stall;
    stall->part_count = stall->ended_ranks = 0;
    for (size_t i = 0; i < inquiry->part_count && inquiry->failed; i++)
        add_part(stall, inquiry->parts[i], &inquiry->parts[i]->progress.latest);
    jm_stall_measure(stall);
    return jm_stall_is_hang(stall, JM_STALL_FATAL) && !ended_in_crash(inquiry);
}

static bool find_hang(struct inquiry *inquiry, enum jm_stall_question *question)
{
    *question = JM_STALL_TELL;
    if (hangs_now(inquiry) || hung_before(inquiry, question))
        return true;
    *question = JM_STALL_FATAL;
    return froze_hanging(inquiry);
}

struct jm_fatal_hang jm_fatal_hang_of(const struct jm_job *job,
                                      const struct jm_job_attempt *attempt)
{
    struct inquiry inquiry;
    enum jm_stall_question question;
    struct jm_fatal_hang hang = {0};
    const struct jm_job_launch *launch =
        attempt->fate.part ? attempt->fate.part->launch : attempt->lead;
    if (open_inquiry(job, launch, false, &inquiry) && find_hang(&inquiry, &question) &&
        question == JM_STALL_FATAL && !inquiry.timeout)
        hang = (struct jm_fatal_hang){inquiry.stall.seconds, !followed_death(&inquiry)};
    close_inquiry(&inquiry);
    return hang;
}

bool jm_hang_explains(const struct jm_job *job, const struct jm_job_part *part,
                      const struct jm_death *survived)
{
    struct inquiry inquiry;
    enum jm_stall_question question;
    bool explains = open_inquiry(job, part->launch, false, &inquiry) &&
                    find_hang(&inquiry, &question) && inquiry.timeout &&
                    ends_stall(&inquiry.stall, survived);
    close_inquiry(&inquiry);
    return explains;
}

static void add_restart(const struct inquiry *inquiry, size_t shares, struct jm_finding *finding)
{
    double seconds = fmax(inquiry->timeout->restart_time - inquiry->stall.end_time, 0);
    finding->lost_seconds += seconds / (double)shares;
    jm_buffer_printf(&finding->evidence, " The ranks were started again %s later.",
                     jm_duration(seconds).text);
}

void jm_find_hang(const struct jm_case *c, struct jm_findings *out)
{
    const struct jm_job *job = c->job;
    for (size_t i = 0; i < job->launch_count; i++) {
        struct inquiry inquiry;
        enum jm_stall_question question;
        size_t first = out->count;
        if (open_inquiry(job, job->launches[i], true, &inquiry) && find_hang(&inquiry, &question)) {
            jm_stall_blame(&inquiry.stall, question, out);
            bool is_last = inquiry.end_time >= job->attempts[job->attempt_count - 1].start_time;
            for (size_t j = first; j < out->count; j++) {
                out->items[j]->decisive = is_last && question != JM_STALL_RECOVERED &&
                                          !inquiry.timeout && !followed_death(&inquiry);
                if (inquiry.timeout)
                    add_restart(&inquiry, out->count - first, out->items[j]);
            }
        }
        close_inquiry(&inquiry);
    }
}
