#include "collect/neighbours.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/array.h"
#include "collect/neighbours/census.h"

/* The kernel counts in hundredths of a second. */
#define SHORTEST_INTERVAL_SECONDS 0.1
/* Evidence of contention: the share of an interval for which some rank waited. */
#define WAITING_SHARE 0.05
#define BLOCKED_SHARE 0.10
/* Others who take less of a core than this are not looked for. */
#define NOTABLE_CORES 0.05
/* Contention that comes in bursts is watched throughout. */
#define LINGER_SECONDS 5.0
/* Looks at processes may take this share of a core, and this much at once. */
#define COST_SHARE 0.0002
#define COST_BURST_SECONDS 0.05
#define MASK_COST_SHARE 0.0001
#define KEPT_NEIGHBOURS 8

struct totals {
    double time, cpu, wait, disk_bytes;
};

/* The search for one resource's users. */
struct search {
    struct jm_census census;
    double census_time;
    double evidence_time;
    double waited_seconds; /* Since the census, in intervals with evidence. */
};

struct jm_neighbours {
    struct jm_procfs fs;
    struct jm_own_processes own;
    struct jm_pids pids;
    struct totals totals;
    struct jm_activity *ranks; /* At the last update, in the profile's order. */
    size_t rank_count;
    double credit_seconds;
    struct search searches[JM_RESOURCE_COUNT];

    struct jm_cpus cpus;
    bool bound_apart; /* Some threads may use only some of those. */
    double next_cpus_time;
    struct jm_cpu_times times; /* Its count is 0 unless it is of the last update. */
    double unclaimed_seconds;  /* Others' CPU time since the census, the job's kin included. */
    double kin_share;          /* Of that, at the census before. */
    double own_disk_bytes;     /* Since the census. */
};

struct jm_neighbours *jm_neighbours_create(struct jm_roots roots, struct jm_own_processes own)
{
    struct jm_neighbours *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    jm_procfs_init(&watch->fs, roots.proc);
    watch->own = own;
    watch->totals.time = NAN;
    watch->credit_seconds = COST_BURST_SECONDS;
    watch->searches[JM_RESOURCE_CPU].evidence_time = -INFINITY;
    return watch;
}

void jm_neighbours_destroy(struct jm_neighbours *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < JM_RESOURCE_COUNT; i++)
        jm_census_free(&watch->searches[i].census);
    jm_procfs_free(&watch->fs);
    free(watch->pids.items);
    free(watch->ranks);
    free(watch);
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Adds to the neighbour's amount. Once there are enough, it may only replace a lesser one. */
static void charge(struct jm_profile *profile, struct jm_neighbour user)
{
    struct jm_neighbour *least = NULL;
    size_t count = 0;
    for (size_t i = 0; i < profile->neighbour_count; i++) {
        struct jm_neighbour *kept = &profile->neighbours[i];
        if (kept->resource != user.resource)
            continue;
        if (kept->pid == user.pid) {
            user.amount += kept->amount;
            *kept = user;
            return;
        }
        count++;
        least = !least || kept->amount < least->amount ? kept : least;
    }
    if (count < KEPT_NEIGHBOURS)
        least = JM_ARRAY_PUSH(profile->neighbours, profile->neighbour_count);
    if (least && least->amount < user.amount)
        *least = user;
}

static void charge_all(struct jm_profile *profile, const struct jm_census *census, double factor)
{
    for (size_t i = 0; i < census->user_count; i++) {
        struct jm_neighbour user = census->users[i];
        user.amount *= factor;
        charge(profile, user);
    }
}

static bool take_census(struct jm_neighbours *watch, enum jm_resource resource,
                        const struct jm_profile *profile)
{
    double start = thread_seconds();
    if (watch->credit_seconds <= 0 || watch->own.list(watch->own.context, false, &watch->pids) < 0)
        return false;
    jm_pids_sort(watch->pids);
    struct jm_census_query query = {resource, profile->identity.job_id, watch->pids, &watch->cpus};
    int rc = jm_census_take(&watch->searches[resource].census, &watch->fs, &query);
    watch->credit_seconds -= thread_seconds() - start;
    return rc == 0;
}

/* Returns whether the CPUs are other than before. */
static bool renew_cpus(struct jm_neighbours *watch, double now)
{
    struct jm_cpus cpus;
    double start = thread_seconds();
    if (now < watch->next_cpus_time || watch->own.list(watch->own.context, true, &watch->pids) < 0)
        return false;
    watch->bound_apart = jm_cpus_allowed(&watch->fs, watch->pids, &cpus);
    double cost = thread_seconds() - start;
    watch->credit_seconds -= cost;
    /* Ranks bind themselves as they start. */
    watch->next_cpus_time =
        watch->credit_seconds > COST_BURST_SECONDS / 2 ? now : now + cost / MASK_COST_SHARE;
    bool changed = memcmp(&cpus, &watch->cpus, sizeof cpus) != 0;
    watch->cpus = cpus;
    return changed;
}

/* A census spans calm intervals too, so it only gives shares of what the CPUs' own counters saw. */
static void claim_cpu_time(struct jm_neighbours *watch, struct jm_profile *profile)
{
    const struct jm_census *census = &watch->searches[JM_RESOURCE_CPU].census;
    double seen = census->kin_amount, unclaimed = watch->unclaimed_seconds;
    for (size_t i = 0; i < census->user_count; i++)
        seen += census->users[i].amount;
    double whole = fmax(seen, unclaimed), kin_share = census->kin_amount / whole;
    profile->crowding.others_cpu_seconds += (watch->kin_share - kin_share) * unclaimed;
    profile->crowding.own_cpu_seconds -= (watch->kin_share - kin_share) * unclaimed;
    charge_all(profile, census, unclaimed / whole);
    watch->kin_share = kin_share;
    watch->unclaimed_seconds = watch->searches[JM_RESOURCE_CPU].waited_seconds = 0;
}

static void add_cpu_interval(struct jm_neighbours *watch, struct jm_cpu_times now,
                             struct totals rise, struct jm_crowding *crowding)
{
    double capacity = now.count * rise.time;
    double idle = fmax(0, now.idle_seconds - watch->times.idle_seconds);
    double others = capacity - idle - (now.stolen_seconds - watch->times.stolen_seconds) - rise.cpu;
    crowding->watched_seconds += rise.time;
    crowding->own_wait_seconds += rise.wait;
    crowding->capacity_seconds += capacity;
    /* A thread that may run on an idle CPU does not wait, so that was at another moment. */
    crowding->idle_cpu_seconds += watch->bound_apart ? idle : 0;
    /* `others` may be below 0, which makes up for CPU time that came to light late. */
    crowding->own_cpu_seconds += rise.cpu + others * watch->kin_share;
    crowding->others_cpu_seconds += others * (1 - watch->kin_share);
    watch->unclaimed_seconds += others;
    watch->searches[JM_RESOURCE_CPU].waited_seconds += rise.time;
}

static void watch_cpus(struct jm_neighbours *watch, bool evidence, struct totals rise,
                       struct jm_profile *profile)
{
    struct search *search = &watch->searches[JM_RESOURCE_CPU];
    double now = profile->beat_time;
    struct jm_cpu_times times = {0};
    if (evidence)
        search->evidence_time = now;
    if (now - search->evidence_time > LINGER_SECONDS) {
        watch->times.count = 0;
        return;
    }
    if (watch->times.count > 0 && jm_cpus_times(&watch->fs, &watch->cpus, &times) && evidence &&
        times.count == watch->times.count)
        add_cpu_interval(watch, times, rise, &profile->crowding);
    if (!search->census.taken)
        take_census(watch, JM_RESOURCE_CPU, profile);
    else if (evidence && watch->unclaimed_seconds > NOTABLE_CORES * search->waited_seconds &&
             take_census(watch, JM_RESOURCE_CPU, profile))
        claim_cpu_time(watch, profile);
    bool moved = evidence && renew_cpus(watch, now);
    if ((moved || watch->times.count == 0) && !jm_cpus_times(&watch->fs, &watch->cpus, &times))
        times.count = 0;
    watch->times = times;
}

static void watch_disks(struct jm_neighbours *watch, struct totals rise, struct jm_profile *profile)
{
    struct search *search = &watch->searches[JM_RESOURCE_DISK];
    double span = profile->beat_time - search->census_time;
    bool is_first = !search->census.taken;
    search->waited_seconds += rise.time;
    watch->own_disk_bytes += rise.disk_bytes;
    if (!take_census(watch, JM_RESOURCE_DISK, profile))
        return;
    if (!is_first) {
        charge_all(profile, &search->census, fmin(1, search->waited_seconds / span));
        profile->crowding.disk_watched_seconds += search->waited_seconds;
        profile->crowding.own_disk_bytes += watch->own_disk_bytes;
    }
    search->census_time = profile->beat_time;
    search->waited_seconds = watch->own_disk_bytes = 0;
}

/* The most that any one rank has waited since the last call. */
static struct jm_activity longest_waits(struct jm_neighbours *watch,
                                        const struct jm_profile *profile)
{
    struct jm_activity most = {0};
    for (size_t i = 0; i < profile->rank_count; i++) {
        if (i == watch->rank_count && !JM_ARRAY_PUSH(watch->ranks, watch->rank_count))
            break;
        struct jm_activity now = profile->ranks[i].activity, before = watch->ranks[i];
        most.waiting = fmax(most.waiting, now.waiting - fmax(before.waiting, 0));
        most.blocked = fmax(most.blocked, now.blocked - fmax(before.blocked, 0));
        watch->ranks[i] = now;
    }
    return most;
}

static double sum(double a, double b)
{
    return fmax(a, 0) + fmax(b, 0);
}

void jm_neighbours_update(struct jm_neighbours *watch, bool last, struct jm_profile *profile)
{
    const struct jm_usage *usage = &profile->usage;
    if (!watch || profile->beat_time - watch->totals.time < SHORTEST_INTERVAL_SECONDS)
        return;
    struct totals before = watch->totals,
                  now = {profile->beat_time, sum(usage->user_seconds, usage->system_seconds),
                         fmax(usage->cpu_wait_seconds, 0),
                         sum(usage->storage_read_bytes, usage->storage_written_bytes)},
                  rise = {now.time - before.time, now.cpu - before.cpu, now.wait - before.wait,
                          now.disk_bytes - before.disk_bytes};
    struct jm_activity waits = longest_waits(watch, profile);
    watch->totals = now;
    if (isnan(rise.time))
        return;
    bool crowded = waits.waiting >= WAITING_SHARE * rise.time;
    if (crowded)
        profile->crowding.crowded_seconds += rise.time;
    if (last)
        return;
    watch->credit_seconds =
        fmin(watch->credit_seconds + COST_SHARE * rise.time, COST_BURST_SECONDS);
    watch_cpus(watch, crowded, rise, profile);
    if (waits.blocked >= BLOCKED_SHARE * rise.time)
        watch_disks(watch, rise, profile);
}
