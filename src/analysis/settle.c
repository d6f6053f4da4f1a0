/* Works out what needs all of a job's parts: launches, attempts and the mean rank's time. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/hosts.h"
#include "analysis/job.h"
#include "base/array.h"

static double duration(const struct jm_job_launch *launch)
{
    return launch->end_time - launch->start_time;
}

static int launch_order(const struct jm_job_launch *a, const struct jm_job_launch *b)
{
    if (a->start_time != b->start_time)
        return a->start_time < b->start_time ? -1 : 1;
    return strcmp(a->id, b->id);
}

static int by_start(const void *a, const void *b)
{
    return launch_order(*(struct jm_job_launch *const *)a, *(struct jm_job_launch *const *)b);
}

static int by_launch_then_host(const void *left, const void *right)
{
    const struct jm_job_part *a = left, *b = right;
    return a->launch == b->launch ? jm_compare_hosts(a->host, b->host)
                                  : launch_order(a->launch, b->launch);
}

static int number_attempts(struct jm_job *job)
{
    struct jm_map first_launches = {0};
    int rc = 0;
    for (size_t i = 0; i < job->launch_count && rc == 0; i++) {
        struct jm_job_launch *launch = job->launches[i];
        const char *key = launch->attempt_key ? launch->attempt_key : launch->id;
        const struct jm_job_launch *first = jm_map_get(&first_launches, key, strlen(key) + 1);
        launch->attempt = first ? first->attempt : job->attempt_count;
        if (first)
            continue;
        struct jm_job_attempt *attempt = JM_ARRAY_PUSH(job->attempts, job->attempt_count);
        rc = attempt ? jm_map_put(&first_launches, key, strlen(key) + 1, launch) : -ENOMEM;
        if (attempt)
            *attempt = (struct jm_job_attempt){
                .start_time = launch->start_time, .lead = launch, .widest = launch};
    }
    jm_map_free(&first_launches);
    return rc;
}

/* Whether all that was seen is a launcher, waiting for ranks that are somewhere else. */
static bool saw_only_launcher(const struct jm_job_launch *launch)
{
    const struct jm_rank_sum *ranks = &launch->ranks;
    if (!launch->out_of_sight && launch->expected_size <= 0)
        return false;
    if (ranks->launcher == JM_LAUNCHER_NONE)
        return ranks->time.seconds[JM_USE_MPI] == 0;
    return ranks->launcher <= launch->starter && ranks->count < (size_t)launch->expected_size &&
           ranks->size < launch->expected_size;
}

static void count_ranks(struct jm_job_launch *launch)
{
    const struct jm_rank_sum *ranks = &launch->ranks;
    size_t expected = launch->expected_size > 0 ? (size_t)launch->expected_size : 0;
    if (ranks->count == 0 || saw_only_launcher(launch)) {
        launch->size = expected;
        return;
    }
    launch->size = ranks->size > 0 ? (size_t)ranks->size : expected;
    if (ranks->launcher == JM_LAUNCHER_NONE && expected == 0)
        launch->size = 1;
    if (launch->size == 0)
        launch->size = ranks->count;
    launch->measured = ranks->count < launch->size ? ranks->count : launch->size;
}

/* Waiting for work that is out of sight is not the job's idleness. */
static void fit_to_launch(struct jm_split *time, const struct jm_job_launch *launch)
{
    bool seen = launch->measured > 0 && !launch->out_of_sight;
    if (!seen) {
        time->seconds[JM_USE_IDLE] = 0;
        time->known[JM_USE_IDLE] = time->known[JM_USE_MPI] = false;
    }
    jm_split_fit(time, duration(launch), seen ? JM_USE_IDLE : JM_USE_UNMEASURED);
}

static void settle_launch(struct jm_job_launch *launch)
{
    for (size_t i = 0; i < launch->part_count; i++) {
        const struct jm_job_part *part = &launch->parts[i];
        jm_outcome_merge(&launch->outcome, &part->outcome);
        jm_rank_sum_merge(&launch->ranks, &part->ranks.sum);
        launch->peak_rss_bytes = jm_add_known(launch->peak_rss_bytes, part->peak_rss_bytes);
    }
    count_ranks(launch);
    if (launch->ranks.count > 0)
        jm_split_add(&launch->time, &launch->ranks.time, 1 / (double)launch->ranks.count);
    fit_to_launch(&launch->time, launch);
}

static void add_to_attempt(struct jm_job_attempt *attempt, const struct jm_job_launch *launch)
{
    attempt->end_time = fmax(attempt->end_time, launch->end_time);
    if (!(attempt->queue.submit_time > 0))
        attempt->queue = launch->queue;
    bool leads = jm_outcome_merge(&attempt->outcome, &launch->outcome);
    if (attempt->outcome.ending > JM_ENDING_COMPLETED ? leads
                                                      : duration(launch) > duration(attempt->lead))
        attempt->lead = launch;
    if (launch->size > attempt->widest->size)
        attempt->widest = launch;
}

struct edge {
    double time;
    size_t launch;
    bool starts;
};

static int by_time(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->time != b->time ? (a->time < b->time ? -1 : 1) : b->starts - a->starts;
}

/* Launches that run at once share each second by their number of ranks. `clock` is the time that a
 * rank which was always there would have been given. */
static int settle_time(struct jm_job *job)
{
    size_t count = job->launch_count;
    if (count == 0)
        return 0;
    struct edge *edges = calloc(2 * count, sizeof *edges);
    double *clock_at_start = calloc(count, sizeof *clock_at_start);
    int rc = edges && clock_at_start ? 0 : -ENOMEM;
    for (size_t i = 0; i < count && rc == 0; i++) {
        edges[2 * i] = (struct edge){job->launches[i]->start_time, i, true};
        edges[2 * i + 1] = (struct edge){job->launches[i]->end_time, i, false};
    }
    if (rc == 0)
        qsort(edges, 2 * count, sizeof *edges, by_time);
    double clock = 0, ranks = 0;
    for (size_t i = 0; i < 2 * count && rc == 0; i++) {
        double step = i > 0 ? edges[i].time - edges[i - 1].time : 0;
        if (ranks > 0)
            clock += step / ranks;
        else
            job->time.seconds[JM_USE_DOWN] += step;
        const struct jm_job_launch *launch = job->launches[edges[i].launch];
        double weight = fmax(1, (double)launch->measured);
        ranks += edges[i].starts ? weight : -weight;
        if (edges[i].starts) {
            clock_at_start[edges[i].launch] = clock;
            continue;
        }
        double given = weight * (clock - clock_at_start[edges[i].launch]);
        jm_split_add(&job->time, &launch->time, given > 0 ? given / duration(launch) : 0);
    }
    job->time.known[JM_USE_DOWN] = true;
    free(edges);
    free(clock_at_start);
    return rc;
}

static int add_rank(struct jm_job *job, struct jm_rank_total *from)
{
    struct jm_rank_total *into = job->rank_count ? &job->ranks[job->rank_count - 1] : NULL;
    if (!into || into->rank != from->rank) {
        if (!(into = JM_ARRAY_PUSH(job->ranks, job->rank_count)))
            return -ENOMEM;
        *into = *from;
        from->functions = (struct jm_functions){0};
        return 0;
    }
    into->host = from->host;
    into->outcome = from->outcome;
    jm_split_add(&into->time, &from->time, 1);
    jm_usage_add(&into->usage, &from->usage);
    into->mpi_seconds = jm_add_known(into->mpi_seconds, from->mpi_seconds);
    into->peak_rss_bytes = fmax(into->peak_rss_bytes, from->peak_rss_bytes);
    return jm_functions_add(&into->functions, from->functions.items, from->functions.count, 1);
}

struct ordered_rank {
    struct jm_rank_total *total;
    size_t order;
};

static int by_rank(const void *left, const void *right)
{
    const struct ordered_rank *a = left, *b = right;
    if (a->total->rank != b->total->rank)
        return a->total->rank < b->total->rank ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static int settle_ranks(struct jm_job *job)
{
    struct ordered_rank *all = NULL;
    size_t count = 0;
    int rc = 0;
    for (size_t i = 0; i < job->part_count; i++) {
        const struct jm_job_part *part = &job->parts[i];
        if (part->launch->measured == 0 || part->ranks.sum.launcher != part->launch->ranks.launcher)
            continue;
        for (size_t j = 0; j < part->ranks.each_count && rc == 0; j++) {
            fit_to_launch(&part->ranks.each[j].time, part->launch);
            struct ordered_rank *slot = JM_ARRAY_PUSH(all, count);
            if (slot)
                *slot = (struct ordered_rank){&part->ranks.each[j], count};
            else
                rc = -ENOMEM;
        }
    }
    if (all)
        qsort(all, count, sizeof *all, by_rank);
    for (size_t i = 0; all && i < count && rc == 0; i++)
        rc = add_rank(job, all[i].total);
    free(all);
    return rc;
}

static int add_launch(struct jm_job *job, const struct jm_job_launch *launch)
{
    add_to_attempt(&job->attempts[launch->attempt], launch);
    job->start_time = fmin(job->start_time, launch->start_time);
    job->end_time = fmax(job->end_time, launch->end_time);
    job->peak_rss_bytes = fmax(job->peak_rss_bytes, launch->peak_rss_bytes);
    if (launch->outcome.ending == JM_ENDING_RUNNING)
        job->outcome = launch->outcome;
    double ranks = fmax((double)launch->ranks.count, 1);
    return jm_functions_add(&job->functions, launch->functions.items, launch->functions.count,
                            1 / ranks);
}

static int add_usage_series(struct jm_job *job)
{
    const struct {
        double total;
        const char *key, *help;
    } fields[] = {
#define X(field, series, help) {job->usage.field, series, help},
        JM_USAGE_FIELDS(X)
#undef X
    };
    for (size_t i = 0; i < JM_COUNT(fields); i++) {
        if (isnan(fields[i].total))
            continue;
        struct jm_series *series =
            jm_series_get(&job->series, JM_COUNTER, fields[i].key, fields[i].help);
        if (!series)
            return -ENOMEM;
        series->total += fields[i].total;
    }
    return 0;
}

int jm_job_settle(struct jm_job *job)
{
    if (jm_job_join_watched(job) < 0)
        return -ENOMEM;
    if (job->depth != JM_JOB_OUTLINE && add_usage_series(job) < 0)
        return -ENOMEM;
    jm_gpu_stays_settle(&job->gpu_stays);
    if (job->part_count == 0)
        return 0;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers. */
    qsort(job->launches, job->launch_count, sizeof *job->launches, by_start);
    if (number_attempts(job) < 0 || jm_job_settle_hosts(job) < 0)
        return -ENOMEM;
    qsort(job->parts, job->part_count, sizeof *job->parts, by_launch_then_host);
    for (size_t i = 0; i < job->part_count; i++)
        if (job->parts[i].launch->part_count++ == 0)
            job->parts[i].launch->parts = &job->parts[i];
    for (size_t i = 0; i < job->launch_count; i++) {
        settle_launch(job->launches[i]);
        if (add_launch(job, job->launches[i]) < 0)
            return -ENOMEM;
    }
    if (job->outcome.ending != JM_ENDING_RUNNING)
        job->outcome = job->attempts[job->attempt_count - 1].outcome;
    jm_job_conclude_watched(job);
    return jm_job_settle_fates(job) < 0 || settle_time(job) < 0 ? -ENOMEM : settle_ranks(job);
}
