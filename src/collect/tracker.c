#include "collect/tracker.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/array.h"
#include "collect/process/accounts.h"
#include "collect/process/discover.h"
#include "collect/process/lifetimes.h"
#include "collect/process/memory.h"
#include "collect/process/mounts.h"
#include "collect/process/probes.h"
#include "collect/process/stances.h"
#include "collect/process/totals.h"

/* Of the CPU time of the busiest process. */
#define BUSY_SHARE 0.1

struct jm_tracker {
    struct jm_steady_clock clock;
    struct jm_forest forest;
    struct jm_state_probes probes;
    struct jm_mounts mounts;
    struct jm_memory_budget memory_budget;
    struct jm_sighting *sightings;
    size_t sighting_count;
    struct jm_proc_file pressure_file;
    double stall_seconds; /* The node's, for storage; NAN if the kernel does not say. */
};

/* The rise since the last call. */
static double read_stall(struct jm_tracker *tracker)
{
    struct jm_procfs *fs = &tracker->forest.fs;
    double before = tracker->stall_seconds;
    if (isnan(before))
        return NAN;
    int rc =
        jm_procfs_read(fs, (struct jm_proc_name){.name = "pressure/io"}, &tracker->pressure_file);
    tracker->stall_seconds = rc == 0 ? jm_procfs_value(fs, "total=") * 1e-6 : NAN;
    return tracker->stall_seconds - before;
}

int jm_tracker_create(struct jm_roots roots, struct jm_steady_clock clock,
                      struct jm_tracker_hooks hooks, struct jm_tracker **out)
{
    struct jm_tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker || jm_forest_init(&tracker->forest, roots.proc, hooks) < 0) {
        jm_tracker_destroy(tracker);
        return -ENOMEM;
    }
    tracker->clock = clock;
    read_stall(tracker);
    *out = tracker;
    return 0;
}

void jm_tracker_destroy(struct jm_tracker *tracker)
{
    if (!tracker)
        return;
    jm_procfs_close(&tracker->forest.fs, &tracker->pressure_file);
    jm_mounts_free(&tracker->mounts, &tracker->forest.fs);
    jm_state_probes_free(&tracker->probes);
    jm_forest_free(&tracker->forest);
    free(tracker->sightings);
    free(tracker);
}

/* Start times count from boot, and include the time that the machine was suspended. */
static double boot_time(struct jm_steady_clock clock)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return jm_steady_now(clock) - ((double)uptime.tv_sec + (double)uptime.tv_nsec / 1e9);
}

static int add_sighting(struct jm_tracker *tracker, struct jm_sighting sighting)
{
    struct jm_sighting *slot = JM_ARRAY_PUSH(tracker->sightings, tracker->sighting_count);
    if (slot)
        *slot = sighting;
    return slot ? 0 : -ENOMEM;
}

/* A nested run's record tells of its supervisor as a segment would. */
static int gather_sightings(struct jm_tracker *tracker, const struct jm_sighting *sightings,
                            size_t count, const struct jm_profile *profile)
{
    int rc = 0;
    tracker->sighting_count = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = add_sighting(tracker, sightings[i]);
    for (size_t i = 0; rc == 0 && i < profile->run_count; i++) {
        const struct jm_run *run = &profile->runs[i];
        double end_ns = (run->end_time - tracker->clock.offset_seconds) * 1e9;
        if (run->nested)
            rc = add_sighting(
                tracker, (struct jm_sighting){run->supervisor, run->place,
                                              end_ns > 0 && end_ns < 9e18 ? (int64_t)end_ns : 0,
                                              run->reaped, run->reaped_peak_rss_bytes});
    }
    return rc;
}

static int read_member(struct jm_forest *forest, struct jm_member *member)
{
    struct jm_member_change change;
    forest->found.count = 0;
    int rc = jm_member_read(member, &forest->fs, &change, &forest->found);
    if (rc == -ESRCH) {
        member->gone_sample = forest->sample;
        jm_member_close(member, &forest->fs);
        return member->group ? 0 : jm_forest_join_parent(forest, member);
    }
    if (rc == 0)
        rc = jm_forest_place(forest, member);
    if (rc == 0 && member->moved)
        rc = jm_accounts_book(member, &change);
    return rc < 0 ? rc : jm_discover_children(forest, member);
}

/* Parents are read before their children, so one that is reaped meanwhile is missed for a sample,
 * never counted twice. */
static int read_members(struct jm_tracker *tracker)
{
    struct jm_forest *forest = &tracker->forest;
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i];
        member->cpu_rise = member->storage_bytes = 0;
        if (!member->gone_sample && read_member(forest, member) < 0)
            return -ENOMEM;
        if (!member->tree->run && !member->tree->anchor->group)
            member->tree->anchor->group = member->group;
    }
    for (size_t i = 0; i < tracker->sighting_count; i++) {
        const struct jm_sighting *sighting = &tracker->sightings[i];
        struct jm_member *member =
            sighting->usage_ns > 0 ? jm_forest_identify(forest, sighting->process) : NULL;
        double time = jm_steady_seconds(tracker->clock, sighting->usage_ns);
        if (member && member->gone_sample == forest->sample &&
            jm_accounts_final(member, &sighting->usage, time) < 0)
            return -ENOMEM;
    }
    return 0;
}

static void measure_memory(struct jm_tracker *tracker, struct jm_profile *profile)
{
    struct jm_forest *forest = &tracker->forest;
    jm_memory_budget_renew(&tracker->memory_budget);
    profile->rss_bytes = NAN;
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i];
        struct jm_group_news *news = &member->group->news;
        if (jm_member_is_alive(member)) {
            double bytes = jm_memory_of(member, &forest->fs, &tracker->memory_budget);
            news->rss_bytes = jm_add_known(news->rss_bytes, bytes);
            profile->rss_bytes = jm_add_known(profile->rss_bytes, bytes);
        }
        news->peak_rss_bytes = fmax(news->peak_rss_bytes, member->peak_rss_bytes);
        profile->peak_rss_bytes = fmax(profile->peak_rss_bytes, member->peak_rss_bytes);
    }
    profile->peak_rss_bytes = fmax(profile->peak_rss_bytes, profile->rss_bytes);
    for (size_t i = 0; i < forest->tree_count; i++) {
        const struct jm_process_tree *tree = forest->trees[i];
        if (!tree->run)
            continue;
        double peak = tree->run->reaped_peak_rss_bytes;
        struct jm_group_news *news = &tree->anchor->group->news;
        profile->peak_rss_bytes = fmax(profile->peak_rss_bytes, peak);
        /* Around a launcher, that process may have been any rank. */
        if (!tree->has_other_places)
            news->peak_rss_bytes = fmax(news->peak_rss_bytes, peak);
    }
}

static int read_forest(struct jm_tracker *tracker, const struct jm_profile *profile)
{
    struct jm_forest *forest = &tracker->forest;
    int rc = jm_forest_plant(forest, profile);
    if (rc == 0 && forest->sample == 1)
        rc = jm_accounts_resume(forest, profile);
    if (rc == 0)
        rc = jm_discover_roots(forest);
    if (rc == 0)
        rc = jm_discover_sighted(forest, tracker->clock, tracker->sightings,
                                 tracker->sighting_count);
    if (rc == 0)
        rc = read_members(tracker);
    return rc < 0 ? rc : jm_accounts_settle(forest);
}

int jm_tracker_sample(struct jm_tracker *tracker, int64_t now_ns,
                      const struct jm_sighting *sightings, size_t sighting_count,
                      struct jm_profile *profile)
{
    struct jm_forest *forest = &tracker->forest;
    forest->previous = forest->sample++      ? forest->now
                       : profile->rank_count ? profile->beat_time
                                             : NAN;
    forest->now = jm_steady_seconds(tracker->clock, now_ns);
    forest->boot_time = boot_time(tracker->clock);
    tracker->probes.count = 0;

    int rc = gather_sightings(tracker, sightings, sighting_count, profile);
    if (rc == 0)
        rc = read_forest(tracker, profile);
    if (rc < 0)
        return rc;
    jm_lifetimes_note(forest);
    measure_memory(tracker, profile);
    jm_forest_prune(forest);
    profile->io_method = forest->fs.has_delays ? JM_IO_DELAY_ACCOUNTING : JM_IO_STATES;
    rc = jm_totals_publish(forest, profile);
    if (rc == 0)
        rc = jm_groups_publish(&forest->groups, read_stall(tracker), profile);
    if (rc == 0)
        rc = jm_state_probes_plan(&tracker->probes, forest, now_ns);
    return rc < 0 ? rc : jm_mounts_check(&tracker->mounts, forest, profile);
}

void jm_tracker_glance(struct jm_tracker *tracker, bool is_stalled, int32_t pacer_pid,
                       struct jm_glance *glance)
{
    jm_stances_find(&tracker->forest, is_stalled, pacer_pid, glance);
}

int64_t jm_tracker_next_probe_ns(const struct jm_tracker *tracker)
{
    return tracker->probes.count ? tracker->probes.next_ns : INT64_MAX;
}

void jm_tracker_probe(struct jm_tracker *tracker, int64_t now_ns)
{
    jm_state_probes_look(&tracker->probes, &tracker->forest, now_ns);
}

static int list_pids(const struct jm_tracker *tracker, double least_cpu, int32_t **pids,
                     size_t *count)
{
    *count = 0;
    for (size_t i = 0; i < tracker->forest.member_count; i++) {
        const struct jm_member *member = tracker->forest.members[i];
        if (member->gone_sample || member->cpu_rise < least_cpu)
            continue;
        if (!JM_ARRAY_PUSH(*pids, *count))
            return -ENOMEM;
        (*pids)[*count - 1] = member->pid;
    }
    return 0;
}

int jm_tracker_pids(const struct jm_tracker *tracker, int32_t **pids, size_t *count)
{
    return list_pids(tracker, -INFINITY, pids, count);
}

int jm_tracker_busy_pids(const struct jm_tracker *tracker, int32_t **pids, size_t *count)
{
    const struct jm_forest *forest = &tracker->forest;
    double most = 0;
    for (size_t i = 0; i < forest->member_count; i++)
        most = fmax(most, forest->members[i]->cpu_rise);
    return list_pids(tracker, BUSY_SHARE * most, pids, count);
}
