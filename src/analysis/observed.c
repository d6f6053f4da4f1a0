#include "analysis/observed.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"

static void merge(struct jm_seen_attempt *into, struct jm_seen_attempt from)
{
    into->end_time = fmax(into->end_time, from.end_time);
    if (!(into->queue.submit_time > 0))
        into->queue = from.queue;
    if (from.ending > into->ending)
        into->ending = from.ending;
}

/* A batch script that starts the job again after a crash has made another attempt. */
static bool is_retry(const struct jm_seen_attempt *attempt, double start_time)
{
    return jm_outcome_is_failure(&(struct jm_outcome){.ending = attempt->ending}) &&
           start_time >= attempt->end_time;
}

int jm_observations_add(struct jm_observations *seen, const struct jm_job *job,
                        double (*last_entry)(void *context, const char *launch), void *context)
{
    /* For each of the job's attempts, how many there were once its latest was added. */
    size_t *latest = calloc(job->attempt_count + 1, sizeof *latest);
    int rc = latest ? 0 : -ENOMEM;
    for (size_t i = 0; i < job->launch_count && rc == 0; i++) {
        const struct jm_job_launch *launch = job->launches[i];
        /* A daemon that looks on sees less of a start or an end than the job's own log has. */
        if (launch->bare)
            continue;
        /* It only wrote down an earlier time, so it is no attempt at that training. */
        if (last_entry(context, launch->id) < launch->start_time - 1)
            continue;
        struct jm_seen_attempt own = {launch->start_time, launch->end_time, launch->outcome.ending,
                                      launch->queue};
        if (own.ending == JM_ENDING_LOST || own.ending == JM_ENDING_SILENT)
            own.end_time = fmax(own.end_time, last_entry(context, launch->id));
        size_t *number = &latest[launch->attempt];
        if (*number && !is_retry(&seen->attempts[*number - 1], own.start_time))
            merge(&seen->attempts[*number - 1], own);
        else if (JM_ARRAY_PUSH(seen->attempts, seen->count))
            seen->attempts[(*number = seen->count) - 1] = own;
        else
            rc = -ENOMEM;
    }
    free(latest);
    return rc;
}

static int by_start(const void *left, const void *right)
{
    const struct jm_seen_attempt *a = left, *b = right;
    return (a->start_time > b->start_time) - (a->start_time < b->start_time);
}

/* As when each node has a `run` of its own around torchrun. A short overlap is only clock skew. */
static bool run_together(const struct jm_seen_attempt *first, const struct jm_seen_attempt *second)
{
    double shorter =
        fmin(first->end_time - first->start_time, second->end_time - second->start_time);
    return fmin(first->end_time, second->end_time) - second->start_time >= shorter / 2;
}

int jm_observations_apply(struct jm_observations *seen, struct jm_ledger *ledger, bool *running)
{
    struct jm_seen_attempt *attempts = seen->attempts;
    if (seen->count > 1)
        qsort(attempts, seen->count, sizeof *attempts, by_start);
    size_t count = 0;
    for (size_t i = 0; i < seen->count; i++) {
        if (count && run_together(&attempts[count - 1], &attempts[i]))
            merge(&attempts[count - 1], attempts[i]);
        else
            attempts[count++] = attempts[i];
    }
    seen->count = count;
    *running = count && attempts[count - 1].ending == JM_ENDING_RUNNING;
    struct jm_observed_attempt *observed = calloc(count + 1, sizeof *observed);
    if (!observed)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        observed[i] = (struct jm_observed_attempt){
            .start_time = attempts[i].start_time,
            .end_time = *running && i == count - 1 ? NAN : attempts[i].end_time,
            .completed = attempts[i].ending == JM_ENDING_COMPLETED,
            .was_queued = attempts[i].queue.submit_time > 0,
            .since_submit_seconds = attempts[i].start_time - attempts[i].queue.submit_time,
            .since_grant_seconds = attempts[i].start_time - attempts[i].queue.grant_time,
        };
    int rc = jm_ledger_observe(ledger, observed, count);
    free(observed);
    return rc;
}

void jm_observations_free(struct jm_observations *seen)
{
    free(seen->attempts);
    *seen = (struct jm_observations){0};
}
