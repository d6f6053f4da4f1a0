/* Reads jobs from the archive. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "job/paths.h"
#include "report/findings.h"
#include "report/report.h"
#include "report/training.h"
#include "report/value.h"
#include "report/watched.h"
#include "store/archive.h"
#include "store/relayed.h"
#include "store/trace_store.h"

/* How far a file server's clock may lag behind a node's. */
#define CLOCK_DOUBT_SECONDS 3600.0

struct reading {
    const struct jm_report_source *source;
    double now;
    struct jm_job job;
    struct jm_training training;
    struct json_object *damage; /* Entries for `unchecked`. */
    bool archived;
};

static int add_part(struct reading *reading, const char *part, const struct jm_profile *profile)
{
    enum jm_part_state state = jm_profile_state(profile, reading->now, jm_process_is_gone);
    const char *failed = reading->source->failed_launch;
    if (state == JM_PART_RUNNING && failed && strcmp(failed, profile->identity.launch) == 0)
        state = JM_PART_DOOMED;
    return jm_job_add(&reading->job, part, profile, state);
}

const struct jm_profile *jm_report_source_stand_in(const struct jm_report_source *source,
                                                   const char *part)
{
    for (size_t i = 0; i < source->live_part_count; i++)
        if (strcmp(part, source->live_parts[i].name) == 0)
            return &source->live_parts[i].profile;
    return source->own_part && strcmp(part, source->own_part) == 0 ? source->own_profile : NULL;
}

static const struct jm_profile *stand_in(void *context, const char *part)
{
    return jm_report_source_stand_in(((struct reading *)context)->source, part);
}

static int on_part(void *context, const char *part, const struct jm_profile *profile)
{
    struct reading *reading = context;
    return stand_in(reading, part) ? 0 : add_part(reading, part, profile);
}

static void on_damage(void *context, const char *path, const char *why)
{
    struct reading *reading = context;
    struct json_object *value = jm_json_put_object(reading->damage, NULL);
    jm_json_put_text(value, "what", jm_base_name(path));
    jm_json_put_text(value, "why", why ? why : "it is damaged");
    jm_json_put_text(value, "file", path);
}

/* `rc` is from reading the profiles. A job_name has a ledger, though it has no folder. */
static int read_training(struct reading *reading, int rc)
{
    const struct jm_report_source *source = reading->source;
    if (jm_training_read(source->state_dir, source->job_id, reading->now, &reading->job.series,
                         on_damage, reading, &reading->training) < 0)
        return -ENOMEM;
    reading->archived |= reading->training.goodput != NULL;
    return reading->archived ? 0 : rc;
}

/* Call end_reading() whatever this returns. */
static int read_job(struct reading *reading, const struct jm_report_source *source,
                    enum jm_job_depth depth, double now, struct jm_error *err)
{
    *reading = (struct reading){.source = source, .now = now, .damage = json_object_new_array()};
    jm_job_init(&reading->job, depth);
    reading->job.id = source->job_id;
    reading->job.now = now;
    struct jm_archive_visitor visitor = {
        .part = on_part, .damage = on_damage, .stand_in = stand_in, .context = reading};
    int rc = source->state_dir
                 ? jm_archive_read(source->state_dir, source->job_id, NULL, &visitor, err)
                 : jm_fail(err, -ENOENT, "there is no state folder");
    reading->archived = rc == 0;
    if (source->own_profile && rc != -ENOMEM)
        rc = add_part(reading, source->own_part ? source->own_part : "", source->own_profile);
    for (size_t i = 0; i < source->live_part_count && rc != -ENOMEM; i++)
        if (!jm_is_merged_part(source->live_parts[i].name))
            rc = add_part(reading, source->live_parts[i].name, &source->live_parts[i].profile);
    if (depth != JM_JOB_OUTLINE && source->state_dir && (rc == 0 || rc == -ENOENT))
        rc = read_training(reading, rc);
    if (rc == 0)
        rc = jm_job_settle(&reading->job);
    return rc;
}

static bool has_unseen_end(const struct jm_job *job)
{
    return job->outcome.ending == JM_ENDING_COMPLETED && job->outcome.status == JM_STATUS_UNKNOWN &&
           job->record_count == 0;
}

/* The same, for put_job() alone. */
static int skim_job(struct reading *reading, const struct jm_report_source *source, double now,
                    struct jm_error *err)
{
    int rc = read_job(reading, source, JM_JOB_OUTLINE, now, err);
    if (rc == 0 && source->state_dir &&
        (reading->job.attempt_count == 0 || has_unseen_end(&reading->job)))
        rc = jm_training_skim(source->state_dir, source->job_id, now, &reading->training);
    return rc;
}

static int end_reading(struct reading *reading, int rc, struct jm_error *err)
{
    jm_job_free(&reading->job);
    json_object_put(reading->training.goodput);
    jm_job_ledger_destroy(reading->training.ledger);
    json_object_put(reading->damage);
    if (jm_json_status() < 0 || rc == -ENOMEM)
        return jm_fail(err, -ENOMEM, "no memory for the report");
    return rc;
}

/* What it takes to ask for this report again. */
static void put_whereabouts(struct json_object *report, const struct reading *reading)
{
    char usual[PATH_MAX];
    const char *state_dir = reading->source->state_dir;
    if (!reading->archived)
        jm_json_put(report, "archived", json_object_new_boolean(false));
    else if (jm_state_dir(NULL, usual, sizeof usual, NULL) < 0 || strcmp(usual, state_dir) != 0)
        jm_json_put_text(report, "state_dir", state_dir);
}

static void put_job(struct json_object *value, const struct reading *reading)
{
    jm_put_job(value, reading->source->job_id, &reading->job);
    if (reading->job.attempt_count == 0)
        jm_put_logged_job(value, &reading->training);
    else if (has_unseen_end(&reading->job))
        jm_put_logged_end(value, &reading->training);
}

static int put_report(struct json_object *report, const struct reading *reading)
{
    const struct jm_job *job = &reading->job;
    jm_json_put_number(report, "format", JM_REPORT_FORMAT);
    put_job(jm_json_put_object(report, "job"), reading);
    jm_put_history(report, job);
    jm_put_measurements(report, job);
    jm_put_gpus(report, &job->series);
    jm_put_file_systems(report, &job->series);
    jm_put_step_times(report, &job->series);
    jm_put_series(report, &job->series);
    jm_put_training(report, &reading->training);
    jm_put_kubernetes(report, job);
    int rc = jm_put_causes(report, reading->source, job, &reading->training, reading->now);
    struct json_object *unchecked = jm_json_get(report, "unchecked");
    for (size_t i = 0; i < jm_json_length(reading->damage); i++)
        jm_json_put(unchecked, NULL, json_object_get(jm_json_at(reading->damage, i)));
    jm_json_drop_if_empty(report, "unchecked");
    put_whereabouts(report, reading);
    return rc;
}

int jm_report_build(const struct jm_report_source *source, enum jm_report_detail detail, double now,
                    struct json_object **out, struct jm_error *err)
{
    struct reading reading;
    struct json_object *report = NULL;
    int rc = read_job(&reading, source, detail == JM_REPORT_WHOLE ? JM_JOB_RANKS : JM_JOB_TOTALS,
                      now, err);
    if (rc == 0) {
        /* A `run` does not hold up its job's end to read up to 32 MB of traces. */
        if (reading.archived && !source->own_profile && !source->skips_traces)
            jm_trace_check(source->state_dir, source->job_id, on_damage, &reading);
        report = json_object_new_object();
        rc = put_report(report, &reading);
    }
    if ((rc = end_reading(&reading, rc, err)) < 0)
        json_object_put(report);
    else
        *out = report;
    return rc;
}

int jm_report_source_outline(const struct jm_report_source *source, double now,
                             struct json_object **out, struct jm_error *err)
{
    struct reading reading;
    struct json_object *job = NULL;
    int rc = skim_job(&reading, source, now, err);
    if (rc == 0)
        put_job(job = json_object_new_object(), &reading);
    if ((rc = end_reading(&reading, rc, err)) < 0)
        json_object_put(job);
    else
        *out = job;
    return rc;
}

double jm_job_last_start(struct json_object *job)
{
    return fmax(fmax(jm_json_number(job, "start_time"), jm_json_number(job, "last_start_time")), 0);
}

static int newest_first(const void *left, const void *right)
{
    struct json_object *a = *(struct json_object *const *)left;
    struct json_object *b = *(struct json_object *const *)right;
    if (jm_job_last_start(a) != jm_job_last_start(b))
        return jm_job_last_start(a) > jm_job_last_start(b) ? -1 : 1;
    return strcmp(jm_json_text_or(a, "id", ""), jm_json_text_or(b, "id", ""));
}

int jm_report_outline(const char *state_dir, const char *job_id, double now,
                      struct json_object *value, struct jm_error *err)
{
    struct jm_report_source source = {.state_dir = state_dir, .job_id = job_id};
    struct reading reading;
    struct jm_error why = {""};
    int rc = skim_job(&reading, &source, now, &why);
    if (rc == 0) {
        put_job(value, &reading);
    } else {
        jm_json_put_text(value, "id", job_id);
        jm_json_put_text(value, "error", why.message);
    }
    return end_reading(&reading, rc == -ENOMEM ? rc : 0, err);
}

int jm_report_jobs(const char *state_dir, double now, struct json_object **out,
                   struct jm_error *err)
{
    struct jm_archive_entry *entries = NULL;
    size_t count = 0;
    int rc = jm_archive_list(state_dir, &entries, &count, err);
    if (rc < 0)
        return rc;
    struct json_object *list = json_object_new_object();
    struct json_object *jobs = jm_json_put_array(list, "jobs");
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = jm_report_outline(state_dir, entries[i].job_id, now, jm_json_put_object(jobs, NULL),
                               err);
    jm_archive_list_free(entries, count);
    if (jm_json_status() < 0 || rc < 0) {
        json_object_put(list);
        return jm_fail(err, -ENOMEM, "no memory for the list of jobs");
    }
    json_object_array_sort(jobs, newest_first);
    *out = list;
    return 0;
}

int jm_report_newest(const char *state_dir, double now, char **job_id, struct jm_error *err)
{
    struct jm_archive_entry *entries = NULL;
    size_t count = 0, newest = 0;
    int rc = jm_archive_list(state_dir, &entries, &count, err);
    if (rc < 0)
        return rc;
    double latest = -1;
    /* A job is written after it starts, so those written long before `latest` need no reading. */
    for (size_t i = 0;
         i < count && rc == 0 && entries[i].written_time > latest - CLOCK_DOUBT_SECONDS; i++) {
        struct json_object *job = json_object_new_object();
        rc = jm_report_outline(state_dir, entries[i].job_id, now, job, err);
        /* A job too damaged to say when it started must not hide behind older ones. */
        double start =
            jm_job_last_start(job) > 0 ? jm_job_last_start(job) : entries[i].written_time;
        if (start > latest) {
            latest = start;
            newest = i;
        }
        json_object_put(job);
    }
    if (count == 0)
        rc = jm_fail(err, -ENOENT, "there are no jobs in %s", state_dir);
    else if (rc == 0 && !(*job_id = strdup(entries[newest].job_id)))
        rc = jm_fail(err, -ENOMEM, "no memory");
    jm_archive_list_free(entries, count);
    return rc;
}
