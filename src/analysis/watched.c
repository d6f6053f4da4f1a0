#include "analysis/watched.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/job.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

/* A container may run again before the news of its end has come. */
#define LATE_NEWS_SECONDS 2.0

int jm_job_add_watched(struct jm_job *job, const struct jm_watched *watched,
                       enum jm_part_state state)
{
    if (watched->stay_count == 0 || !(watched->creation_time > 0))
        return 0;
    struct jm_watched_record *record = JM_ARRAY_PUSH(job->records, job->record_count);
    if (!record || jm_watched_copy(&record->watched, watched) < 0)
        return -ENOMEM;
    record->is_silent = state == JM_PART_SILENT;
    /* It is saved at once when anything changes, so nothing has. */
    if (state == JM_PART_RUNNING && job->now > watched->time) {
        record->watched.ready_seconds += watched->ready ? job->now - watched->time : 0;
        record->watched.time = job->now;
    }
    return 0;
}

const struct jm_watched_record *jm_job_latest_watched(const struct jm_job *job)
{
    const struct jm_watched_record *latest = NULL;
    for (size_t i = 0; i < job->record_count; i++)
        if (!latest || job->records[i].watched.creation_time > latest->watched.creation_time)
            latest = &job->records[i];
    return latest;
}

static void name_stay(const struct jm_watched *watched, const struct jm_stay *stay,
                      char key[JM_STAY_KEY_SIZE])
{
    snprintf(key, JM_STAY_KEY_SIZE, "%s %d", watched->uid, stay->number);
}

const struct jm_stay *jm_job_stay_at(const struct jm_job *job, double start, double end,
                                     char key[JM_STAY_KEY_SIZE])
{
    const struct jm_stay *found = NULL;
    double time = start + fmin(LATE_NEWS_SECONDS, (end - start) / 2);
    for (size_t i = 0; i < job->record_count && !job->has_joined_records; i++) {
        const struct jm_watched *watched = &job->records[i].watched;
        if (watched->end_time > 0 && start > watched->end_time + LATE_NEWS_SECONDS)
            continue;
        for (const struct jm_stay *stay = watched->stays;
             stay < watched->stays + watched->stay_count; stay++) {
            if (stay->submit_time <= time && (!found || stay->submit_time >= found->submit_time)) {
                found = stay;
                name_stay(watched, stay, key);
            }
        }
    }
    return found;
}

static bool is_same_host(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static struct jm_outcome outcome_of(const struct jm_watched_record *record,
                                    const struct jm_stay *stay)
{
    struct jm_outcome outcome = {.status = JM_STATUS_UNKNOWN, .time = stay->end_time};
    bool ended_job = record->watched.state == JM_WATCHED_FAILED &&
                     stay == &record->watched.stays[record->watched.stay_count - 1];
    if (!(stay->end_time > 0))
        outcome.ending = record->is_silent ? JM_ENDING_UNKNOWN : JM_ENDING_RUNNING;
    else if (stay->stop.reason && !ended_job)
        outcome.ending = JM_ENDING_LOST;
    else
        outcome.ending = stay->cut_short ? JM_ENDING_FAILED : JM_ENDING_COMPLETED;
    if (outcome.ending == JM_ENDING_FAILED && stay->exit_code > 0)
        outcome.status = stay->exit_code;
    return outcome;
}

static int add_host(struct jm_job *job, const struct jm_watched_record *record,
                    const struct jm_stay *stay, struct jm_profile *profile, const char *host,
                    size_t length)
{
    free(profile->identity.node);
    profile->identity.node = length ? strndup(host, length) : NULL;
    size_t count = job->part_count;
    if ((length && !profile->identity.node) ||
        jm_job_add(job, profile->identity.launch, profile, JM_PART_ENDED) < 0)
        return -ENOMEM;
    if (job->part_count == count)
        return 0;
    struct jm_job_part *part = &job->parts[count];
    part->launch->stay = stay;
    part->outcome = outcome_of(record, stay);
    part->outcome.host = part->host;
    return 0;
}

static bool lists(const char *hosts, const char *host)
{
    size_t length = strlen(host);
    for (const char *at = hosts; (at = strstr(at, host)); at++)
        if ((at == hosts || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

static int add_unmeasured(struct jm_job *job, const struct jm_watched_record *record,
                          const struct jm_stay *stay)
{
    const struct jm_watched *watched = &record->watched;
    char key[JM_STAY_KEY_SIZE];
    struct jm_profile profile;
    jm_profile_init(&profile);
    name_stay(watched, stay, key);
    snprintf(profile.identity.launch, sizeof profile.identity.launch, "%016" PRIx64,
             jm_hash_text(key, 0));
    profile.start_time = jm_stay_grant_time(stay, watched->time);
    profile.beat_time = stay->end_time > 0 ? stay->end_time : watched->time;
    bool ok = jm_set_text(&profile.identity.attempt, key) == 0 &&
              jm_set_text(&profile.identity.scheduler_id, job->id) == 0 &&
              jm_profile_set_bare_run(&profile, false) == 0;
    if (ok && stay->start_time > 0 && job->measured_parts == 0)
        ok = jm_profile_add_gap(&profile, "what its pods did", "they ran without `jobmeter run`",
                                NULL) == 0;
    if (ok && record->is_silent)
        ok = jm_profile_add_gap(&profile, "its end", "no daemon watches it now", NULL) == 0;
    const char *hosts = stay->hosts ? stay->hosts : "";
    for (const char *at = hosts; ok && *at; at += strcspn(at, ","), at += *at == ',')
        ok = add_host(job, record, stay, &profile, at, strcspn(at, ",")) == 0;
    const char *own = stay->host ? stay->host : "";
    if (ok && (*own ? !lists(hosts, own) : !*hosts))
        ok = add_host(job, record, stay, &profile, own, strlen(own)) == 0;
    jm_profile_free(&profile);
    return ok ? 0 : -ENOMEM;
}

static bool has_launch(const struct jm_job *job, const struct jm_stay *stay)
{
    for (size_t i = 0; i < job->launch_count; i++)
        if (job->launches[i]->stay == stay)
            return true;
    return false;
}

/* The reason goes to the part on that node. Where pods go by their own names, that is the one which
 * ended nearest to it. */
static void hand_over(struct jm_job *job, const struct jm_watched *watched,
                      const struct jm_stay *stay)
{
    struct jm_job_part *struck = NULL;
    double least = INFINITY;
    bool has_death = false;
    for (struct jm_job_part *part = job->parts; part < job->parts + job->part_count; part++) {
        if (part->launch->stay != stay)
            continue;
        has_death |= part->end.death.time > 0 || part->end.vanished.time > 0;
        part->launch->queue =
            (struct jm_queue_stay){stay->submit_time, jm_stay_grant_time(stay, watched->time)};
        double distance =
            is_same_host(part->host, stay->host)
                ? -1
                : fabs(part->end_time - stay->end_time) +
                      (stay->stop.reason == JM_STOP_NODE_LOST && !part->silent ? 1e9 : 0);
        if (distance < least) {
            least = distance;
            struck = part;
        }
    }
    if (struck && stay->stop.reason > struck->end.stop.reason)
        struck->end.stop = stay->stop;
    if (struck && *stay->failed_pod && !has_death && !struck->end.asked.signal)
        struck->end.death = (struct jm_death){
            .time = stay->end_time, .exit_code = stay->exit_code, .pod = stay->failed_pod};
}

int jm_job_join_watched(struct jm_job *job)
{
    job->has_joined_records = true;
    job->measured_parts = job->part_count;
    for (size_t i = 0; i < job->record_count; i++) {
        const struct jm_watched *watched = &job->records[i].watched;
        for (const struct jm_stay *stay = watched->stays;
             stay < watched->stays + watched->stay_count; stay++) {
            if (!has_launch(job, stay) && add_unmeasured(job, &job->records[i], stay) < 0)
                return -ENOMEM;
            hand_over(job, watched, stay);
        }
    }
    return 0;
}

/* The operator has the last word: a pod may fail in a job that completes. */
void jm_job_conclude_watched(struct jm_job *job)
{
    const struct jm_watched_record *record = jm_job_latest_watched(job);
    if (!record || record->is_silent || job->launch_count == 0 ||
        !job->launches[job->launch_count - 1]->stay)
        return;
    const struct jm_watched *watched = &record->watched;
    struct jm_outcome told = outcome_of(record, &watched->stays[watched->stay_count - 1]);
    if (watched->state == JM_WATCHED_COMPLETED)
        told =
            (struct jm_outcome){JM_ENDING_COMPLETED, JM_STATUS_UNKNOWN, .time = watched->end_time};
    else if (watched->state == JM_WATCHED_DELETED)
        told.ending = JM_ENDING_LOST;
    bool agrees = told.ending == job->outcome.ending ||
                  (jm_outcome_is_failure(&told) && (job->outcome.ending == JM_ENDING_FAILED ||
                                                    job->outcome.ending == JM_ENDING_SIGNALLED));
    if (!agrees)
        job->outcome = told;
}
