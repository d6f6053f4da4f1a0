#include "analysis/offenders.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/finding.h"
#include "analysis/hosts.h"
#include "base/array.h"

#define NAMED_JOBS 3
#define MIN_REPEATS 2
#define MIN_SHARE 0.02
/* A job that has this much of its memory would be as short of it on a like host. */
#define OWN_MEMORY_SHARE 0.5
/* Where all hosts lose alike, the jobs are to blame. */
#define TIMES_THE_MEDIAN 3.0
/* Fewer than this many hosts may be expected to do as badly by chance. */
#define MAX_UNLUCKY_HOSTS 0.5

struct jm_host_record {
    double used_seconds, lost_seconds, by_cause[JM_CAUSE_COUNT];
    size_t jobs, affected_jobs;
    size_t last_job, last_affected_job; /* From 1. */
    bool has_broken_gpu;
    char *job_ids[NAMED_JOBS];
    char name[];
};

void jm_offenders_free(struct jm_offenders *offenders)
{
    for (size_t i = 0; i < offenders->count; i++) {
        for (size_t j = 0; j < NAMED_JOBS; j++)
            free(offenders->hosts[i]->job_ids[j]);
        free(offenders->hosts[i]);
    }
    free((void *)offenders->hosts);
    jm_map_free(&offenders->by_name);
    *offenders = (struct jm_offenders){0};
}

static struct jm_host_record *host_named(struct jm_offenders *offenders, const char *name)
{
    size_t size = strlen(name) + 1;
    struct jm_host_record *host = jm_map_get(&offenders->by_name, name, size);
    if (host)
        return host;
    if (!(host = calloc(1, sizeof *host + size)) ||
        !JM_ARRAY_PUSH(offenders->hosts, offenders->count)) {
        free(host);
        return NULL;
    }
    memcpy(host->name, name, size);
    offenders->hosts[offenders->count - 1] = host;
    return jm_map_put(&offenders->by_name, host->name, size, host) == 0 ? host : NULL;
}

static int add_use(struct jm_offenders *offenders, struct json_object *attempt)
{
    struct json_object *names = jm_json_get(attempt, "hosts");
    for (size_t i = 0; i < jm_json_length(names); i++) {
        struct jm_host_record *host =
            host_named(offenders, jm_json_text_or(jm_json_at(names, i), NULL, ""));
        if (!host)
            return -ENOMEM;
        host->used_seconds += fmax(jm_json_number(attempt, "wall_seconds"), 0);
        host->jobs += host->last_job != offenders->jobs;
        host->last_job = offenders->jobs;
    }
    return 0;
}

/* Whether the job might have done better on another host. */
static bool may_be_the_hosts(enum jm_cause cause, struct json_object *finding,
                             struct json_object *job)
{
    switch (cause) {
    case JM_CAUSE_GPU_FAULT:
    case JM_CAUSE_GPU_THROTTLED:
    case JM_CAUSE_GPU_CONTENTION:
    case JM_CAUSE_NODE_LOST:
    case JM_CAUSE_CPU_CONTENTION:
    case JM_CAUSE_STRAGGLER:
        return true;
    case JM_CAUSE_MEMORY_PRESSURE:
        return !(jm_json_number(finding, "memory_share") >= OWN_MEMORY_SHARE);
    case JM_CAUSE_LOAD_IMBALANCE:
        return strcmp(jm_json_text_or(finding, "scope", ""), "host") == 0;
    case JM_CAUSE_RANK_FAILED:
    case JM_CAUSE_HANG:
        return jm_json_number(job, "size") > 1;
    case JM_CAUSE_DATA_LOADING:
        return jm_json_get(finding, "rank") || jm_json_get(finding, "process");
    default:
        return jm_json_get(finding, "process");
    }
}

static void add_loss(struct jm_offenders *offenders, struct json_object *finding,
                     struct json_object *job)
{
    const char *name = jm_json_text(finding, "host");
    struct jm_host_record *host =
        name ? jm_map_get(&offenders->by_name, name, strlen(name) + 1) : NULL;
    enum jm_cause cause = 0;
    while (cause < JM_CAUSE_COUNT &&
           strcmp(jm_cause_key(cause), jm_json_text_or(finding, "cause", "")) != 0)
        cause++;
    if (!host || cause == JM_CAUSE_COUNT || !may_be_the_hosts(cause, finding, job))
        return;
    double lost = fmax(jm_json_number(finding, "lost_seconds"), 0);
    host->lost_seconds += lost;
    /* So that a fault which cost nothing is still listed. */
    host->by_cause[cause] += fmax(lost, 1e-9);
    host->has_broken_gpu |= cause == JM_CAUSE_GPU_FAULT;
    if (host->last_affected_job == offenders->jobs)
        return;
    host->last_affected_job = offenders->jobs;
    if (host->affected_jobs++ < NAMED_JOBS)
        host->job_ids[host->affected_jobs - 1] = strdup(jm_json_text_or(job, "id", ""));
}

int jm_offenders_add(struct jm_offenders *offenders, struct json_object *report)
{
    struct json_object *attempts = jm_json_get(report, "attempts"),
                       *findings = jm_json_get(report, "findings");
    offenders->jobs += attempts != NULL;
    for (size_t i = 0; i < jm_json_length(attempts); i++)
        if (add_use(offenders, jm_json_at(attempts, i)) < 0)
            return -ENOMEM;
    for (size_t i = 0; attempts && i < jm_json_length(findings); i++)
        add_loss(offenders, jm_json_at(findings, i), jm_json_get(report, "job"));
    return 0;
}

/* The wait after a failure is lost too, so this may pass 1. */
static double share_of(const struct jm_host_record *host)
{
    return host->used_seconds > 0 ? host->lost_seconds / host->used_seconds : 0;
}

static int worst_first(const void *left, const void *right)
{
    const struct jm_host_record *a = *(struct jm_host_record *const *)left,
                                *b = *(struct jm_host_record *const *)right;
    if (share_of(a) != share_of(b))
        return share_of(a) > share_of(b) ? -1 : 1;
    if (a->affected_jobs != b->affected_jobs)
        return a->affected_jobs > b->affected_jobs ? -1 : 1;
    return jm_compare_hosts(a->name, b->name);
}

/* How often a job blames a host that is not blamed again. */
static double chance_rate(const struct jm_offenders *offenders)
{
    double blamed = 0, jobs = 0;
    for (size_t i = 0; i < offenders->count; i++) {
        if (offenders->hosts[i]->affected_jobs < MIN_REPEATS) {
            blamed += (double)offenders->hosts[i]->affected_jobs;
            jobs += (double)offenders->hosts[i]->jobs;
        }
    }
    return jobs > 0 ? blamed / jobs : 0;
}

/* The Poisson chance of `count` or more. */
static double chance_of(size_t count, double mean)
{
    double term = exp(-mean), fewer = 0;
    for (size_t i = 0; i < count; i++) {
        fewer += term;
        term *= mean / (double)(i + 1);
    }
    return 1 - fewer;
}

static bool is_to_exclude(const struct jm_offenders *offenders, const struct jm_host_record *host,
                          double rate)
{
    if (host->has_broken_gpu)
        return true;
    return host->affected_jobs >= MIN_REPEATS && share_of(host) >= MIN_SHARE &&
           share_of(host) >= TIMES_THE_MEDIAN * share_of(offenders->hosts[offenders->count / 2]) &&
           chance_of(host->affected_jobs, rate * (double)host->jobs) * (double)offenders->count <
               MAX_UNLUCKY_HOSTS;
}

static void put_host(struct json_object *value, const struct jm_host_record *host)
{
    jm_json_put_text(value, "name", host->name);
    jm_json_put_seconds(value, "lost_seconds", host->lost_seconds);
    jm_json_put_seconds(value, "used_seconds", host->used_seconds);
    jm_json_put_seconds(value, "lost_share", share_of(host));
    jm_json_put_number(value, "jobs", (double)host->jobs);
    jm_json_put_number(value, "affected_jobs", (double)host->affected_jobs);
    if (host->affected_jobs == 0)
        return;
    struct json_object *causes = jm_json_put_object(value, "causes"),
                       *ids = jm_json_put_array(value, "job_ids");
    for (enum jm_cause cause = 0; cause < JM_CAUSE_COUNT; cause++)
        if (host->by_cause[cause] > 0)
            jm_json_put_seconds(causes, jm_cause_key(cause), host->by_cause[cause]);
    for (size_t i = 0; i < NAMED_JOBS; i++)
        jm_json_put_text(ids, NULL, host->job_ids[i]);
}

void jm_put_offenders(struct json_object *value, struct jm_offenders *offenders)
{
    if (offenders->count > 1)
        qsort((void *)offenders->hosts, offenders->count, sizeof(struct jm_host_record *),
              worst_first);
    jm_json_put_number(value, "jobs", (double)offenders->jobs);
    struct json_object *hosts = jm_json_put_array(value, "hosts"),
                       *exclude = jm_json_put_array(value, "exclude");
    double rate = chance_rate(offenders);
    for (size_t i = 0; i < offenders->count; i++) {
        put_host(jm_json_put_object(hosts, NULL), offenders->hosts[i]);
        if (is_to_exclude(offenders, offenders->hosts[i], rate))
            jm_json_put_text(exclude, NULL, offenders->hosts[i]->name);
    }
}
