#include "analysis/hosts.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int jm_compare_hosts(const char *a, const char *b)
{
    return strverscmp(a ? a : "", b ? b : "");
}

static int by_host_then_start(const void *left, const void *right)
{
    const struct jm_job_part *a = left, *b = right;
    int order = jm_compare_hosts(a->host, b->host);
    if (order != 0)
        return order;
    if (a->start_time != b->start_time)
        return a->start_time < b->start_time ? -1 : 1;
    return (a->end_time < b->end_time) - (a->end_time > b->end_time);
}

/* A part adds its increases in proportion to the time that no earlier one covered. Each gauge in
 * `group` holds that sum, and in `max` the most that one part saw. */
static int add_increases(struct jm_series_set *group, const struct jm_job_part *part,
                         double covered_until)
{
    double share = 1;
    if (covered_until > part->start_time)
        share = covered_until >= part->end_time
                    ? 0
                    : (part->end_time - covered_until) / (part->end_time - part->start_time);
    for (size_t i = 0; i < part->increase_count; i++) {
        struct jm_node_increase increase = part->increases[i];
        struct jm_series *series = jm_series_get(group, JM_GAUGE, increase.series->key, NULL);
        if (!series)
            return -ENOMEM;
        series->gauge.sum += increase.amount * share;
        series->gauge.max = fmax(series->gauge.max, increase.amount);
    }
    return 0;
}

static void close_group(struct jm_job *job, struct jm_series_set *group)
{
    for (size_t i = 0; i < group->count; i++) {
        struct jm_gauge seen = group->items[i]->gauge;
        double total = fmax(seen.sum, seen.max);
        struct jm_series *series = jm_series_find(&job->series, JM_COUNTER, group->items[i]->key);
        /* There is no such thing as half an OOM kill. */
        series->total += seen.max == floor(seen.max) ? round(total) : total;
    }
    jm_series_set_free(group);
}

static int settle_counters(struct jm_job *job, const struct jm_job_part *parts, size_t count)
{
    struct jm_series_set group = {0};
    double covered_until = -INFINITY;
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        if (parts[i].start_time >= covered_until)
            close_group(job, &group);
        rc = add_increases(&group, &parts[i], covered_until);
        covered_until = fmax(covered_until, parts[i].end_time);
    }
    close_group(job, &group);
    return rc;
}

static struct jm_capacity larger(struct jm_capacity a, struct jm_capacity b)
{
    return (struct jm_capacity){fmax(a.cpus, b.cpus), fmax(a.memory_bytes, b.memory_bytes),
                                fmax(a.gpus, b.gpus)};
}

/* One host with no limit leaves the job with none. A host with no GPUs is ordinary. */
static struct jm_capacity together(struct jm_capacity a, struct jm_capacity b)
{
    return (struct jm_capacity){a.cpus + b.cpus, a.memory_bytes + b.memory_bytes,
                                jm_add_known(a.gpus, b.gpus)};
}

static void add_capacities(struct jm_job *job, const struct jm_job_part *parts, size_t count)
{
    struct jm_capacity allotted = {NAN, NAN, NAN}, machine = allotted;
    bool used = false;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].launch->attempt != job->attempt_count - 1)
            continue;
        used = true;
        allotted = larger(allotted, parts[i].allotted);
        machine = larger(machine, parts[i].machine);
    }
    if (used) {
        job->allotted = together(job->allotted, allotted);
        job->machine = together(job->machine, machine);
    }
}

int jm_job_settle_hosts(struct jm_job *job)
{
    qsort(job->parts, job->part_count, sizeof *job->parts, by_host_then_start);
    job->allotted = job->machine = (struct jm_capacity){0, 0, NAN};
    for (size_t first = 0, next; first < job->part_count; first = next) {
        for (next = first + 1; next < job->part_count; next++)
            if (job->parts[next].host != job->parts[first].host)
                break;
        add_capacities(job, &job->parts[first], next - first);
        if (settle_counters(job, &job->parts[first], next - first) < 0)
            return -ENOMEM;
    }
    return 0;
}
