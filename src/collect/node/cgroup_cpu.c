#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/names.h"
#include "base/array.h"
#include "base/text.h"
#include "collect/node/cgroup.h"
#include "collect/node/source.h"

enum {
    LIMIT,
    QUOTA,
    CPUSET,
    THROTTLED,
    THROTTLED_PERIODS,
    PERIODS
};
#define STAT_COUNT 3 /* The counters, from THROTTLED on. */

static const struct jm_node_metric metrics[] = {
    [LIMIT] = {JM_GAUGE, JM_SERIES_CPU_LIMIT, "The lesser of the quota and the cpuset.", 1},
    [QUOTA] = {JM_GAUGE, "jobmeter_cgroup_cpu_quota_cores", "The tightest CPU quota.", 1},
    [CPUSET] = {JM_GAUGE, "jobmeter_cgroup_cpuset_cores", "CPUs in the cpuset, if not all.", 1},
    [THROTTLED] = {JM_COUNTER, JM_SERIES_THROTTLED, "Time held back by a quota, summed over CPUs.",
                   1e-9},
    [THROTTLED_PERIODS] = {JM_COUNTER, "jobmeter_cgroup_cpu_throttled_periods_total",
                           "Periods in which the quota ran out.", 1},
    [PERIODS] = {JM_COUNTER, "jobmeter_cgroup_cpu_periods_total", "Periods with work to do.", 1},
};

/* The cgroup, or one of its ancestors. */
struct level {
    bool has_quota;
    struct jm_source stat;
    struct jm_slot counters[STAT_COUNT];
};

struct cgroup_cpu {
    struct jm_cgroup cpu;
    struct jm_cgroup cpuset;
    struct jm_backoff cpuset_search;
    struct level levels[JM_CGROUP_MAX_DEPTH];
    struct jm_slot slots[JM_COUNT(metrics)];
};

/* Leaves `cores` alone where there is no quota. */
static int read_quota(struct jm_sampling *sampler, const char *dir, bool v2, double *cores)
{
    const char *file = v2 ? "cpu.max" : "cpu.cfs_quota_us";
    int rc = jm_source_read(sampler, NULL, dir, file);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    const char *at = sampler->text.data;
    if (jm_starts_with(at, v2 ? "max" : "-1"))
        return 0;
    uint64_t quota, period = 0;
    if (!jm_take_number(&at, &quota) || (v2 && !jm_take_number(&at, &period)))
        return jm_garbled(sampler, dir, file);
    if (!v2 && (rc = jm_source_number(sampler, NULL, dir, "cpu.cfs_period_us", &period)) < 0)
        return rc;
    if (quota == 0 || period == 0)
        return jm_garbled(sampler, dir, file);
    *cores = (double)quota / (double)period;
    return 0;
}

static int read_tightest_quota(struct cgroup_cpu *state, struct jm_sampling *sampler,
                               double *tightest)
{
    for (size_t i = 0; i < state->cpu.depth; i++) {
        double cores = INFINITY;
        int rc = read_quota(sampler, state->cpu.dirs[i], state->cpu.v2, &cores);
        if (rc < 0)
            return rc;
        state->levels[i].has_quota = cores < INFINITY;
        if (cores < *tightest)
            *tightest = cores;
    }
    return 0;
}

/* Counts the CPUs in a list like "0-3,8". */
static int count_cpus(struct jm_sampling *sampler, const char *dir, const char *file, double *count)
{
    int rc = jm_source_read(sampler, NULL, dir, file);
    if (rc < 0)
        return rc;
    *count = 0;
    for (char *at = sampler->text.data; *at && *at != '\n'; at += *at == ',') {
        if (*at < '0' || *at > '9')
            return jm_garbled(sampler, dir, file);
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        if (last < first || last > INT16_MAX)
            return jm_garbled(sampler, dir, file);
        *count += (double)(last - first + 1);
    }
    return 0;
}

/* Leaves `cores` alone unless the cpuset is narrower than the machine. */
static int read_cpuset(const struct jm_cgroup *cpuset, struct jm_sampling *sampler, double *cores)
{
    const char *file = cpuset->v2 ? "cpuset.cpus.effective" : "cpuset.effective_cpus";
    double allowed = 0, online = 0;
    int rc = -ENOENT;
    /* In v2 the file is there only as far down as the controller has been enabled. */
    for (size_t i = 0; i < cpuset->depth && rc == -ENOENT; i++)
        rc = count_cpus(sampler, cpuset->dirs[i], file, &allowed);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    rc = count_cpus(sampler, sampler->roots.sys, "devices/system/cpu/online", &online);
    if (rc == 0 && allowed > 0 && allowed < online)
        *cores = allowed;
    return rc;
}

static int sample_limits(struct cgroup_cpu *state, struct jm_sampling *sampler)
{
    if (jm_backoff_is_due(&state->cpuset_search, sampler->now))
        jm_backoff_update(&state->cpuset_search, sampler->now,
                          jm_cgroup_find(sampler, "cpuset", &state->cpuset) < 0);
    /* Slurm on v1 may mount cpuset and leave out cpu. */
    int rc = jm_cgroup_find(sampler, "cpu", &state->cpu);
    if (rc < 0 && (rc != -ENODEV || state->cpuset.depth == 0))
        return rc;
    double cores[] = {[LIMIT] = INFINITY, [QUOTA] = INFINITY, [CPUSET] = INFINITY};
    if ((rc = read_tightest_quota(state, sampler, &cores[QUOTA])) < 0)
        return rc;
    if ((rc = read_cpuset(&state->cpuset, sampler, &cores[CPUSET])) < 0)
        jm_note(sampler, rc, NULL);
    cores[LIMIT] = cores[QUOTA] < cores[CPUSET] ? cores[QUOTA] : cores[CPUSET];
    for (size_t i = 0; i < JM_COUNT(cores); i++)
        if (cores[i] < INFINITY)
            jm_emit(sampler, &state->slots[i], &metrics[i], NULL, cores[i]);
    return 0;
}

static int read_stat(struct jm_sampling *sampler, struct level *level, const char *dir, bool v2,
                     uint64_t rises[STAT_COUNT])
{
    int rc = jm_source_read(sampler, &level->stat, dir, "cpu.stat");
    if (rc < 0)
        return rc;
    const char *keys[STAT_COUNT] = {v2 ? "throttled_usec" : "throttled_time", "nr_throttled",
                                    "nr_periods"};
    uint64_t readings[STAT_COUNT];
    for (size_t i = 0; i < STAT_COUNT; i++)
        if (!jm_find_number(sampler->text.data, keys[i], &readings[i]))
            return jm_garbled(sampler, dir, "cpu.stat");
    for (size_t i = 0; i < STAT_COUNT; i++)
        rises[i] = jm_rise(&level->counters[i], readings[i]);
    rises[0] *= v2 ? 1000 : 1;
    return 0;
}

/* Throttling is counted where the quota is set. Two quotas may hold the same task back at the same
 * time, so the worst counts, and not their sum. */
static void sample_throttling(struct cgroup_cpu *state, struct jm_sampling *sampler)
{
    uint64_t worst[STAT_COUNT] = {0};
    bool measured = false;
    for (size_t i = 0; i < state->cpu.depth; i++) {
        uint64_t rises[STAT_COUNT] = {0};
        if (!state->levels[i].has_quota)
            continue;
        int rc = read_stat(sampler, &state->levels[i], state->cpu.dirs[i], state->cpu.v2, rises);
        if (rc < 0)
            jm_note(sampler, rc, NULL);
        measured |= rc == 0;
        for (size_t k = 0; k < STAT_COUNT; k++)
            worst[k] = rises[k] > worst[k] ? rises[k] : worst[k];
    }
    for (size_t k = 0; measured && k < STAT_COUNT; k++)
        jm_emit(sampler, &state->slots[THROTTLED + k], &metrics[THROTTLED + k], NULL,
                (double)worst[k]);
}

static int cgroup_cpu_sample(void *state, struct jm_sampling *sampler)
{
    int rc = sampler->slow ? sample_limits(state, sampler) : 0;
    if (rc == 0)
        sample_throttling(state, sampler);
    return rc;
}

static void cgroup_cpu_close(void *opaque)
{
    struct cgroup_cpu *state = opaque;
    for (size_t i = 0; i < JM_CGROUP_MAX_DEPTH; i++)
        jm_source_close(&state->levels[i].stat);
    jm_cgroup_free(&state->cpu);
    jm_cgroup_free(&state->cpuset);
}

const struct jm_collector jm_collector_cgroup_cpu = {
    .name = "cgroup_cpu",
    .what = "cgroup CPU limits",
    .absent = "no cgroup controls CPU here",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct cgroup_cpu),
    .sample = cgroup_cpu_sample,
    .close = cgroup_cpu_close,
};
