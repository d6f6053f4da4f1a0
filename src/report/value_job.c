/* What ran where and how it ended, and what was not seen of it. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/hosts.h"
#include "report/value.h"

#define ALL_ATTEMPTS SIZE_MAX

void jm_put_outcome(struct json_object *value, const struct jm_outcome *outcome)
{
    static const char *const states[] = {
        [JM_ENDING_COMPLETED] = "completed", [JM_ENDING_FAILED] = "failed",
        [JM_ENDING_SIGNALLED] = "killed",    [JM_ENDING_LOST] = "killed",
        [JM_ENDING_SILENT] = "killed",       [JM_ENDING_RUNNING] = "running",
    };
    jm_json_put_text(value, "state", states[outcome->ending]);
    if ((outcome->ending == JM_ENDING_COMPLETED || outcome->ending == JM_ENDING_FAILED) &&
        outcome->status != JM_STATUS_UNKNOWN)
        jm_json_put_number(value, "exit_code", outcome->status);
    if (outcome->hung)
        jm_json_put_number(value, "exit_code", JM_STATUS_HUNG);
    if (outcome->ending == JM_ENDING_SIGNALLED)
        jm_json_put_number(value, "signal", outcome->status);
}

static void put_span(struct json_object *value, double start, double end,
                     const struct jm_outcome *outcome)
{
    static const char *const reasons[] = {
        [JM_ENDING_COMPLETED] = "completed", [JM_ENDING_FAILED] = "failed",
        [JM_ENDING_SIGNALLED] = "killed",    [JM_ENDING_LOST] = "lost",
        [JM_ENDING_SILENT] = "silent",       [JM_ENDING_RUNNING] = NULL,
    };
    jm_put_outcome(value, outcome);
    jm_json_put_text(value, "end_reason", reasons[outcome->ending]);
    jm_json_put_seconds(value, "start_time", start);
    if (outcome->ending != JM_ENDING_RUNNING)
        jm_json_put_seconds(value, "end_time", end);
    jm_json_put_seconds(value, "wall_seconds", end - start);
}

/* A node that only went silent keeps that word, since it may yet be heard of. */
static void put_fate(struct json_object *value, const struct jm_job_attempt *attempt)
{
    static const char *const reasons[] = {
        [JM_FATE_OUT_OF_MEMORY] = "out_of_memory", [JM_FATE_NODE_LOST] = "node_lost",
        [JM_FATE_PREEMPTED] = "preempted",         [JM_FATE_TIME_LIMIT] = "time_limit",
        [JM_FATE_CANCELLED] = "cancelled",
    };
    const struct jm_fate *fate = &attempt->fate;
    if (attempt->outcome.ending != JM_ENDING_RUNNING &&
        (fate->kind != JM_FATE_NODE_LOST || fate->stop))
        jm_json_put_text(value, "end_reason", reasons[fate->kind]);
}

static void put_first_failure(struct json_object *value, const struct jm_job *job)
{
    const struct jm_fate *fate = &job->attempts[job->attempt_count - 1].fate;
    struct jm_place place = fate->death ? fate->death->place : job->outcome.place;
    bool blameless =
        !fate->death && (fate->kind != JM_FATE_NONE || fate->asked || job->outcome.hung);
    if (!jm_outcome_is_failure(&job->outcome) || blameless || place.launcher == JM_LAUNCHER_NONE)
        return;
    struct json_object *first = jm_json_put_object(value, "first_failure");
    jm_json_put_number(first, "rank", place.rank);
    jm_json_put_text(first, "host", fate->death ? fate->part->host : job->outcome.host);
}

static int by_name(const void *a, const void *b)
{
    return jm_compare_hosts(*(const char *const *)a, *(const char *const *)b);
}

static void put_hosts(struct json_object *value, const struct jm_job_part *parts, size_t part_count,
                      size_t attempt, bool only_silent)
{
    const char *key = only_silent ? "missing_hosts" : "hosts";
    const char **hosts = calloc(part_count + 1, sizeof *hosts);
    if (!hosts) {
        jm_json_put(value, key, NULL);
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < part_count; i++)
        if (parts[i].host && (parts[i].silent || !only_silent) &&
            (attempt == ALL_ATTEMPTS || parts[i].launch->attempt == attempt))
            hosts[count++] = parts[i].host;
    qsort(hosts, count, sizeof *hosts, by_name);
    struct json_object *array = count > 0 ? jm_json_put_array(value, key) : NULL;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || hosts[i] != hosts[i - 1])
            jm_json_put_text(array, NULL, hosts[i]);
    free(hosts);
}

static void put_size(struct json_object *value, const struct jm_job_launch *launch)
{
    if (launch->size > 0)
        jm_json_put_number(value, "size", (double)launch->size);
    jm_json_put_number(value, "measured_ranks", (double)launch->measured);
}

static void put_pushed_job(struct json_object *value, const struct jm_job *job)
{
    if (!isnan(job->first_push_time))
        jm_json_put_text(value, "state", job->is_being_pushed ? "running" : "completed");
    jm_json_put_seconds(value, "start_time", job->first_push_time);
    if (!job->is_being_pushed)
        jm_json_put_seconds(value, "end_time", job->last_push_time);
    jm_json_put_number(value, "attempts", 0);
}

void jm_put_job(struct json_object *value, const char *job_id, const struct jm_job *job)
{
    jm_json_put_text(value, "id", job_id);
    if (job->attempt_count == 0) {
        put_pushed_job(value, job);
        return;
    }
    const struct jm_job_attempt *latest = &job->attempts[job->attempt_count - 1];
    jm_json_put_text(value, "command", latest->lead->command);
    jm_json_put_text(value, "user", latest->lead->user);
    put_span(value, job->start_time, job->end_time, &job->outcome);
    if (job->outcome.ending != JM_ENDING_RUNNING)
        put_fate(value, latest);
    put_first_failure(value, job);
    const struct jm_stay *stay = latest->lead->stay;
    if (job->outcome.ending == JM_ENDING_RUNNING && stay && !(stay->whole_time > 0))
        jm_json_put(value, "pending", json_object_new_boolean(true));
    jm_json_put_number(value, "attempts", (double)job->attempt_count);
    if (job->attempt_count > 1)
        jm_json_put_seconds(value, "last_start_time", latest->start_time);
    put_size(value, latest->widest);
    put_hosts(value, job->parts, job->part_count, ALL_ATTEMPTS, false);
    put_hosts(value, job->parts, job->part_count, ALL_ATTEMPTS, true);
    jm_json_put_text(value, "partition", latest->lead->partition);
    jm_json_put_text(value, "cluster", latest->lead->cluster);
    jm_json_put_text(value, "run_dir", latest->lead->run_dir);
}

static void put_step(struct json_object *value, const struct jm_job_launch *launch)
{
    jm_json_put_number(value, "attempt", (double)launch->attempt + 1);
    jm_json_put_text(value, "step", launch->step);
    jm_json_put_text(value, "command", launch->command);
    put_span(value, launch->start_time, launch->end_time, &launch->outcome);
    put_size(value, launch);
    put_hosts(value, launch->parts, launch->part_count, ALL_ATTEMPTS, false);
    struct jm_usage usage = jm_usage_unknown();
    for (size_t i = 0; i < launch->part_count; i++)
        jm_usage_add(&usage, &launch->parts[i].usage);
    jm_json_put_seconds(value, "cpu_seconds",
                        jm_add_known(usage.user_seconds, usage.system_seconds));
    jm_json_put_number(value, "peak_rss_bytes", launch->peak_rss_bytes);
}

void jm_put_history(struct json_object *report, const struct jm_job *job)
{
    if (job->attempt_count == 0)
        return;
    struct json_object *attempts = jm_json_put_array(report, "attempts");
    for (size_t i = 0; i < job->attempt_count; i++) {
        const struct jm_job_attempt *attempt = &job->attempts[i];
        struct json_object *value = jm_json_put_object(attempts, NULL);
        jm_json_put_text(value, "scheduler_id", attempt->lead->scheduler_id);
        put_span(value, attempt->start_time, attempt->end_time, &attempt->outcome);
        put_fate(value, attempt);
        if (attempt->queue.submit_time > 0) {
            jm_json_put_seconds(value, "submit_time", attempt->queue.submit_time);
            jm_json_put_seconds(value, "queued_seconds",
                                attempt->queue.grant_time - attempt->queue.submit_time);
        }
        put_hosts(value, job->parts, job->part_count, i, false);
        put_hosts(value, job->parts, job->part_count, i, true);
    }
    if ((job->launch_count == 1 && !job->launches[0]->step) || job->measured_parts == 0)
        return;
    struct json_object *steps = jm_json_put_array(report, "steps");
    for (size_t i = 0; i < job->launch_count; i++)
        put_step(jm_json_put_object(steps, NULL), job->launches[i]);
}

static struct json_object *put_gap(struct json_object *unchecked, const char *what, const char *why,
                                   const char *command)
{
    struct json_object *value = jm_json_put_object(unchecked, NULL);
    jm_json_put_text(value, "what", what);
    jm_json_put_text(value, "why", why ? why : "the reason is not on record");
    jm_json_put_text(value, "command", command);
    return value;
}

static size_t ranks_unseen(const struct jm_job_launch *launch)
{
    return launch->imported ? 0 : launch->size - launch->measured;
}

static size_t nodes_unseen(const struct jm_job_launch *launch)
{
    /* The count of nodes is a guess, which a full set of ranks overrules. */
    bool complete = launch->ranks.size > 0 && launch->measured == launch->size;
    size_t expected = (size_t)launch->node_count;
    return !complete && expected > launch->part_count ? expected - launch->part_count : 0;
}

/* The latest of those that miss the most, or NULL. */
static const struct jm_job_launch *worst(const struct jm_job *job,
                                         size_t (*unseen)(const struct jm_job_launch *))
{
    const struct jm_job_launch *found = NULL;
    for (size_t i = 0; i < job->launch_count; i++)
        if (unseen(job->launches[i]) >= (found ? unseen(found) : 1))
            found = job->launches[i];
    return found;
}

static void put_unseen_ranks(struct json_object *unchecked, const struct jm_job_launch *launch)
{
    char what[64];
    snprintf(what, sizeof what, "%zu of %zu ranks", ranks_unseen(launch), launch->size);
    const char *why = launch->inside_command ? "they ran where jobmeter could not see them"
                                             : "no record of them reached the state folder";
    put_size(put_gap(unchecked, what, why, launch->inside_command), launch);
}

static void put_unseen_nodes(struct json_object *unchecked, const struct jm_job_launch *launch)
{
    char what[64];
    snprintf(what, sizeof what, "%zu of %d nodes", nodes_unseen(launch), launch->node_count);
    struct json_object *value =
        put_gap(unchecked, what, "they did not report; all must share the state folder", NULL);
    jm_json_put_number(value, "nodes", launch->node_count);
    jm_json_put_number(value, "measured_nodes", (double)launch->part_count);
}

void jm_put_gaps(struct json_object *unchecked, const struct jm_job *job)
{
    const struct jm_job_launch *launch = worst(job, ranks_unseen);
    if (launch)
        put_unseen_ranks(unchecked, launch);
    if ((launch = worst(job, nodes_unseen)))
        put_unseen_nodes(unchecked, launch);
    for (size_t i = 0; i < job->gap_count; i++)
        put_gap(unchecked, job->gaps[i].name, job->gaps[i].text, job->gaps[i].command);
}
