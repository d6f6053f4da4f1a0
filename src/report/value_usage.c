/* What a job used, and where its time went. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/names.h"
#include "report/uses.h"
#include "report/value.h"

static void put_capacity(struct json_object *report, const char *key, struct jm_capacity capacity)
{
    struct json_object *value = jm_json_put_object(report, key);
    jm_json_put_number(value, "cpus", capacity.cpus);
    jm_json_put_number(value, "memory_bytes", capacity.memory_bytes);
    jm_json_put_number(value, "gpus", capacity.gpus);
    jm_json_drop_if_empty(report, key);
}

static double counter(const struct jm_job *job, const char *key)
{
    const struct jm_series *series = jm_series_find(&job->series, JM_COUNTER, key);
    return series ? series->total : NAN;
}

static void put_usage(struct json_object *value, const struct jm_usage *usage, double peak_bytes)
{
    jm_json_put_seconds(value, "cpu_seconds",
                        jm_add_known(usage->user_seconds, usage->system_seconds));
    jm_json_put_number(value, "peak_rss_bytes", peak_bytes);
    jm_json_put_number(value, "read_bytes", usage->read_bytes);
    jm_json_put_number(value, "written_bytes", usage->written_bytes);
}

static void put_resources(struct json_object *report, const struct jm_job *job)
{
    struct json_object *value = jm_json_put_object(report, "resources");
    jm_json_put_seconds(value, "wall_seconds", job->end_time - job->start_time);
    put_usage(value, &job->usage, job->peak_rss_bytes);
    jm_json_put_number(value, "storage_read_bytes", job->usage.storage_read_bytes);
    jm_json_put_number(value, "storage_written_bytes", job->usage.storage_written_bytes);
    jm_json_put_number(value, "energy_joules", counter(job, JM_SERIES_ENERGY));
    jm_json_put_seconds(value, "throttled_seconds", counter(job, JM_SERIES_THROTTLED));
    jm_json_put_number(value, "oom_kills", counter(job, JM_SERIES_OOM_KILLS));
    jm_json_drop_if_empty(report, "resources");
}

/* No calls are a measured zero, unless the wrapper could not have seen any. */
static bool mpi_is_known(const struct jm_job *job)
{
    return job->functions.count > 0 || !jm_job_gap(job, JM_GAP_MPI_CALLS);
}

/* Rounds to microseconds, with the largest use taking up what that leaves of `total`. */
static void put_time(struct json_object *parent, const struct jm_job *job, struct jm_split time,
                     double total)
{
    int largest = 0;
    for (int use = 0; use < JM_USE_COUNT; use++) {
        time.seconds[use] = round(time.seconds[use] * 1e6) / 1e6;
        if (time.seconds[use] > time.seconds[largest])
            largest = use;
    }
    double error = round(total * 1e6) / 1e6 - jm_split_total(&time);
    time.seconds[largest] = fmax(0, time.seconds[largest] + error);
    time.known[JM_USE_MPI] &= mpi_is_known(job);
    struct json_object *value = jm_json_put_object(parent, "time");
    for (int use = 0; use < JM_USE_COUNT; use++)
        if (time.known[use] || time.seconds[use] > 0)
            jm_json_put_seconds(value, jm_uses[use].key, time.seconds[use]);
}

static const char *io_method_name(enum jm_io_method method)
{
    if (method == JM_IO_DELAY_ACCOUNTING)
        return "delay_accounting";
    return method == JM_IO_STATES ? "process_states" : "none";
}

static void put_functions(struct json_object *parent, const struct jm_functions *functions)
{
    if (functions->count == 0)
        return;
    struct json_object *all = jm_json_put_object(parent, "functions");
    for (size_t i = 0; i < functions->count; i++) {
        const struct jm_call *call = &functions->items[i];
        struct json_object *value = jm_json_put_object(all, call->name);
        jm_json_put_number(value, "calls", call->calls);
        jm_json_put_number(value, "seconds", round(call->seconds * 1e9) / 1e9);
        jm_json_put_number(value, "bytes", call->bytes);
    }
}

static void put_mpi(struct json_object *report, const struct jm_job *job)
{
    const char *library = NULL;
    for (size_t i = 0; i < job->launch_count; i++)
        if (job->launches[i]->mpi_library && job->launches[i]->mpi_library[0])
            library = job->launches[i]->mpi_library;
    struct json_object *value = jm_json_put_object(report, "mpi");
    jm_json_put_text(value, "library", library);
    jm_json_put_seconds(value, "cpu_seconds", job->mpi_cpu_seconds);
    put_functions(value, &job->functions);
    jm_json_drop_if_empty(report, "mpi");
}

static void put_extreme(struct json_object *spread, const char *key, struct jm_rank_extreme extreme)
{
    struct json_object *value = jm_json_put_object(spread, key);
    jm_json_put_number(value, "rank", extreme.rank);
    jm_json_put_text(value, "host", extreme.host);
    jm_json_put_seconds(value, "compute_seconds", extreme.compute_seconds);
}

/* Only ranks that ran side by side can be compared, so this takes the longest parallel launch. */
static void put_spread(struct json_object *report, const struct jm_job *job)
{
    const struct jm_job_launch *found = NULL;
    double longest = -1;
    for (size_t i = 0; i < job->launch_count; i++) {
        const struct jm_job_launch *launch = job->launches[i];
        if (launch->measured > 1 && launch->end_time - launch->start_time > longest) {
            found = launch;
            longest = launch->end_time - launch->start_time;
        }
    }
    if (!found)
        return;
    struct json_object *value = jm_json_put_object(report, "spread");
    put_extreme(value, "least", found->ranks.least);
    put_extreme(value, "most", found->ranks.most);
    jm_json_put_seconds(value, "mean_compute_seconds", found->time.seconds[JM_USE_COMPUTE]);
    jm_json_put_seconds(value, "wall_seconds", longest);
}

static void put_ranks(struct json_object *report, const struct jm_job *job)
{
    struct json_object *ranks = job->rank_count > 0 ? jm_json_put_array(report, "ranks") : NULL;
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct jm_rank_total *rank = &job->ranks[i];
        struct json_object *value = jm_json_put_object(ranks, NULL);
        jm_json_put_number(value, "rank", rank->rank);
        jm_json_put_text(value, "host", rank->host);
        jm_put_outcome(value, &rank->outcome);
        put_usage(value, &rank->usage, rank->peak_rss_bytes);
        if (mpi_is_known(job))
            jm_json_put_seconds(value, "mpi_seconds", rank->mpi_seconds);
        put_time(value, job, rank->time, jm_split_total(&rank->time));
        put_functions(value, &rank->functions);
    }
}

struct host_total {
    const char *name;
    struct jm_usage usage;
    double peak_rss_bytes;
};

static int by_host(const void *a, const void *b)
{
    return strverscmp(((const struct host_total *)a)->name, ((const struct host_total *)b)->name);
}

static void put_hosts(struct json_object *report, const struct jm_job *job)
{
    struct host_total *all = calloc(job->part_count + 1, sizeof *all);
    struct json_object *hosts = jm_json_put(report, "hosts", all ? json_object_new_array() : NULL);
    size_t count = 0;
    for (size_t i = 0; all && i < job->part_count; i++) {
        const struct jm_job_part *part = &job->parts[i];
        if (part->host)
            all[count++] = (struct host_total){part->host, part->usage, part->peak_rss_bytes};
    }
    if (count > 0)
        qsort(all, count, sizeof *all, by_host);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && all[i + 1].name == all[i].name) {
            jm_usage_add(&all[i + 1].usage, &all[i].usage);
            all[i + 1].peak_rss_bytes = fmax(all[i + 1].peak_rss_bytes, all[i].peak_rss_bytes);
            continue;
        }
        struct json_object *value = jm_json_put_object(hosts, NULL);
        jm_json_put_text(value, "host", all[i].name);
        put_usage(value, &all[i].usage, all[i].peak_rss_bytes);
    }
    jm_json_drop_if_empty(report, "hosts");
    free(all);
}

void jm_put_measurements(struct json_object *report, const struct jm_job *job)
{
    struct json_object *params = job->param_count > 0 ? jm_json_put_object(report, "params") : NULL;
    for (size_t i = 0; i < job->param_count; i++)
        jm_json_put_text(params, job->params[i].name, job->params[i].text);
    put_capacity(report, "allotted", job->allotted);
    put_capacity(report, "machine", job->machine);
    put_resources(report, job);
    if (job->launch_count == 0)
        return;
    put_time(report, job, job->time, job->end_time - job->start_time);
    jm_json_put_text(report, "io_method", io_method_name(job->io_method));
    put_mpi(report, job);
    put_spread(report, job);
    if (job->depth == JM_JOB_RANKS) {
        put_ranks(report, job);
        put_hosts(report, job);
    }
}
