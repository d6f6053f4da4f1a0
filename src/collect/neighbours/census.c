#include "collect/neighbours/census.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/process/forest.h"
#include "job/paths.h"

#define MAX_PROCESSES 100000
#define MAX_THREADS 64
#define MAX_DEPTH 32

/* Less than this is not worth a closer look. */
static const double least[] = {[JM_RESOURCE_CPU] = 0.015, [JM_RESOURCE_DISK] = 65536};

struct jm_census_entry {
    int32_t pid; /* First, so that it compares as one. */
    int32_t parent_pid;
    uint64_t start_ticks;
    double total;   /* With that of the children that it has reaped. */
    double counted; /* Of that, by the look before: its own, and that of children since gone. */
};

static int by_pid(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static struct jm_census_entry *find(const struct jm_census *census, int32_t pid)
{
    if (census->entry_count == 0)
        return NULL;
    return bsearch(&pid, census->entries, census->entry_count, sizeof *census->entries, by_pid);
}

/* NAN for another user's bytes, which only root may read. */
static double read_total(struct jm_procfs *fs, enum jm_resource resource, int32_t pid,
                         const struct jm_stat *stat)
{
    if (resource == JM_RESOURCE_CPU)
        return (double)(stat->own.user_ticks + stat->own.system_ticks + stat->reaped.user_ticks +
                        stat->reaped.system_ticks) *
               fs->tick_seconds;
    if (jm_procfs_read(fs, (struct jm_proc_name){pid, 0, "io"}, NULL) < 0)
        return NAN;
    return jm_procfs_value(fs, "\nread_bytes:") + jm_procfs_value(fs, "\nwrite_bytes:");
}

/* A `run` inherits the totals of its job. */
static bool is_jobmeters(const char *name)
{
    return strcmp(name, "jobmeter") == 0 || jm_is_helper_name(name);
}

/* Whether a `run` of this job started it. */
static bool is_kin(struct jm_procfs *fs, int32_t pid, const char *job_id)
{
    static const char job[] = "JOBMETER_JOB=";
    if (!job_id || jm_procfs_read_long(fs, (struct jm_proc_name){pid, 0, "environ"}, NULL) < 0)
        return false;
    bool same_job = false, under_run = false;
    const char *text = jm_buffer_text(&fs->text);
    for (const char *at = text; at < text + fs->text.size; at += strlen(at) + 1) {
        same_job |= jm_starts_with(at, job) && strcmp(at + strlen(job), job_id) == 0;
        under_run |= jm_starts_with(at, JM_ENV_PART "=");
    }
    return same_job && under_run;
}

/* The share of its runnable threads that are on those CPUs, or else where it last ran. */
static double share_on(struct jm_procfs *fs, int32_t pid, const struct jm_stat *stat,
                       const struct jm_cpus *cpus)
{
    struct jm_pids threads = {0};
    double runnable = 0, there = 0;
    if (stat->threads > 1)
        jm_procfs_list(fs, (struct jm_proc_name){pid, 0, "task"}, MAX_THREADS, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        struct jm_stat thread;
        if (jm_stat_read(fs, pid, threads.items[i], NULL, &thread) == 0 && thread.state == 'R') {
            runnable++;
            there += jm_cpus_has(cpus, thread.processor);
        }
    }
    free(threads.items);
    return runnable > 0 ? there / runnable : jm_cpus_has(cpus, stat->processor);
}

static int add_user(struct jm_census *census, struct jm_procfs *fs,
                    const struct jm_census_query *query, int32_t pid, double rise)
{
    struct jm_stat stat;
    if ((query->own.count > 0 &&
         bsearch(&pid, query->own.items, query->own.count, sizeof pid, by_pid)) ||
        jm_stat_read(fs, pid, 0, NULL, &stat) < 0 || is_jobmeters(stat.name))
        return 0;
    if (query->resource == JM_RESOURCE_CPU)
        rise *= share_on(fs, pid, &stat, query->cpus);
    if (rise == 0)
        return 0;
    if (is_kin(fs, pid, query->job_id)) {
        census->kin_amount += rise;
        return 0;
    }
    struct jm_neighbour *user = JM_ARRAY_PUSH(census->users, census->user_count);
    if (!user)
        return -ENOMEM;
    *user = (struct jm_neighbour){.resource = query->resource, .pid = pid, .amount = rise};
    jm_copy_text(user->name, sizeof user->name, stat.name);
    return 0;
}

static int read_entries(struct jm_census *census, struct jm_procfs *fs, enum jm_resource resource)
{
    struct jm_pids all = {0};
    int rc = jm_procfs_list(fs, (struct jm_proc_name){.name = "."}, MAX_PROCESSES, &all);
    jm_pids_sort(all);
    for (size_t i = 0; i < all.count && rc == 0; i++) {
        struct jm_stat stat;
        int32_t pid = all.items[i];
        if (jm_stat_read(fs, pid, 0, NULL, &stat) < 0)
            continue;
        struct jm_census_entry *entry = JM_ARRAY_PUSH(census->entries, census->entry_count);
        if (entry)
            *entry = (struct jm_census_entry){pid, stat.parent_pid, stat.start_ticks,
                                              read_total(fs, resource, pid, &stat), 0};
        else
            rc = -ENOMEM;
    }
    free(all.items);
    return rc;
}

/* The process itself if it is still there, else the nearest ancestor, which has its totals now. */
static struct jm_census_entry *heir_of(const struct jm_census *census,
                                       const struct jm_census *before,
                                       const struct jm_census_entry *old)
{
    for (int depth = 0; old && depth < MAX_DEPTH; depth++, old = find(before, old->parent_pid)) {
        struct jm_census_entry *entry = find(census, old->pid);
        if (entry && entry->start_ticks == old->start_ticks)
            return entry;
    }
    return NULL;
}

int jm_census_take(struct jm_census *census, struct jm_procfs *fs,
                   const struct jm_census_query *query)
{
    struct jm_census before = *census;
    *census = (struct jm_census){0};
    int rc = read_entries(census, fs, query->resource);
    for (size_t i = 0; i < before.entry_count; i++) {
        struct jm_census_entry *heir = heir_of(census, &before, &before.entries[i]);
        if (heir)
            heir->counted += before.entries[i].total;
    }
    for (size_t i = 0; i < census->entry_count && before.taken && rc == 0; i++) {
        const struct jm_census_entry *entry = &census->entries[i];
        /* The first process inherits from every orphan. */
        if (entry->total - entry->counted >= least[query->resource] && entry->pid > 1)
            rc = add_user(census, fs, query, entry->pid, entry->total - entry->counted);
    }
    jm_census_free(&before);
    if (rc < 0)
        jm_census_free(census);
    census->taken = rc == 0;
    return rc;
}

void jm_census_free(struct jm_census *census)
{
    free(census->entries);
    free(census->users);
    *census = (struct jm_census){0};
}
