#include <errno.h>
#include <string.h>

#include "analysis/names.h"
#include "base/array.h"
#include "base/text.h"
#include "collect/node/cgroup.h"
#include "collect/node/source.h"

/* v1 writes "no limit" as a number just below 2^63. */
#define UNLIMITED (UINT64_C(1) << 62)

enum {
    LIMIT,
    USED,
    WORKING_SET,
    OOM_KILLS
};

static const struct jm_node_metric metrics[] = {
    [LIMIT] = {JM_GAUGE, JM_SERIES_MEMORY_LIMIT, "The tightest memory limit.", 1},
    [USED] = {JM_GAUGE, "jobmeter_cgroup_memory_used_bytes", "Memory in use, with page cache.", 1},
    [WORKING_SET] = {JM_GAUGE, "jobmeter_cgroup_memory_working_set_bytes",
                     "Memory in use, less inactive page cache.", 1},
    [OOM_KILLS] = {JM_COUNTER, JM_SERIES_OOM_KILLS, "Processes killed for want of memory.", 1},
};

static const struct files {
    const char *limit;
    const char *used;
    const char *events;
    const char *inactive_key;
} v1_files = {"memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control",
              "total_inactive_file"},
  v2_files = {"memory.max", "memory.current", "memory.events", "inactive_file"};

struct cgroup_memory {
    struct jm_cgroup cgroup;
    const struct files *files;
    const char *scope; /* The folder whose use and kills count. */
    struct jm_source used;
    struct jm_source events;
    struct jm_slot slots[JM_COUNT(metrics)];
};

static bool is_named(const char *dir, const char *prefix)
{
    return jm_starts_with(jm_base_name(dir), prefix);
}

/* Slurm puts each rank in a cgroup of its own, step_S/[user/]task_T, and the step has them all. A
 * limit further up is no reason to go there: other jobs may share it. */
static size_t first_scope(const struct jm_cgroup *cgroup)
{
    for (size_t i = 1; i <= 2 && i < cgroup->depth && is_named(cgroup->dirs[0], "task_"); i++)
        if (is_named(cgroup->dirs[i], "step_"))
            return i;
    return 0;
}

static int find_scope(struct cgroup_memory *state, struct jm_sampling *sampler)
{
    int rc = jm_cgroup_find(sampler, "memory", &state->cgroup);
    if (rc < 0)
        return rc;
    state->files = state->cgroup.v2 ? &v2_files : &v1_files;
    /* In v2 memory is charged to the nearest cgroup that has the controller. */
    rc = -ENOENT;
    for (size_t i = first_scope(&state->cgroup); i < state->cgroup.depth && rc == -ENOENT; i++)
        if ((rc = jm_source_read(sampler, &state->used, state->cgroup.dirs[i],
                                 state->files->used)) == 0)
            state->scope = state->cgroup.dirs[i];
    return rc;
}

static int lower_to_limits(struct cgroup_memory *state, struct jm_sampling *sampler,
                           uint64_t *limit)
{
    for (size_t i = 0; i < state->cgroup.depth; i++) {
        uint64_t bytes;
        int rc =
            jm_source_number(sampler, NULL, state->cgroup.dirs[i], state->files->limit, &bytes);
        if (rc == -ENOENT || (rc == -EBADMSG && jm_starts_with(sampler->text.data, "max")))
            continue;
        if (rc < 0)
            return rc;
        if (bytes < *limit)
            *limit = bytes;
    }
    return 0;
}

static void sample_slowly(struct cgroup_memory *state, struct jm_sampling *sampler, uint64_t used)
{
    uint64_t limit = UNLIMITED, inactive, inherited;
    int rc = jm_source_read(sampler, NULL, state->scope, "memory.stat");
    if (rc == 0 && !jm_find_number(sampler->text.data, state->files->inactive_key, &inactive))
        rc = jm_garbled(sampler, state->scope, "memory.stat");
    else if (rc == 0)
        jm_emit_reading(sampler, &state->slots[WORKING_SET], &metrics[WORKING_SET], NULL,
                        used > inactive ? used - inactive : 0);
    /* v1 tells of the limits of ancestors that a container cannot see. */
    if (rc < 0)
        jm_note(sampler, rc, NULL);
    else if (jm_find_number(sampler->text.data, "hierarchical_memory_limit", &inherited))
        limit = inherited;
    if ((rc = lower_to_limits(state, sampler, &limit)) < 0)
        jm_note(sampler, rc, NULL);
    else if (limit < UNLIMITED)
        jm_emit_reading(sampler, &state->slots[LIMIT], &metrics[LIMIT], NULL, limit);
}

static void add_v1_kills(void *sum, struct jm_sampling *sampler, const char *dir, const char *name)
{
    uint64_t kills;
    if (!jm_starts_with(name, "step_") && !jm_starts_with(name, "task_"))
        return;
    if (jm_source_read(sampler, NULL, dir, v1_files.events) == 0 &&
        jm_find_number(sampler->text.data, "oom_kill", &kills))
        *(uint64_t *)sum += kills;
    if (jm_starts_with(name, "step_"))
        jm_list(sampler, dir, "task_", add_v1_kills, sum);
}

static int sample_kills(struct cgroup_memory *state, struct jm_sampling *sampler)
{
    /* v1 counts a kill in the victim's own cgroup alone, so Slurm's must be added up. */
    bool adds_up =
        !state->cgroup.v2 && (is_named(state->scope, "step_") || is_named(state->scope, "job_"));
    if (adds_up && !sampler->slow)
        return 0;
    int rc = jm_source_read(sampler, &state->events, state->scope, state->files->events);
    if (rc < 0)
        return rc;
    uint64_t kills;
    if (!jm_find_number(sampler->text.data, "oom_kill", &kills))
        return jm_fail(&sampler->err, -ENODATA, "%s/%s: no oom_kill count, which needs Linux 4.13",
                       state->scope, state->files->events);
    if (adds_up)
        jm_list(sampler, state->scope, "", add_v1_kills, &kills);
    jm_emit_reading(sampler, &state->slots[OOM_KILLS], &metrics[OOM_KILLS], NULL, kills);
    return 0;
}

static int cgroup_memory_sample(void *opaque, struct jm_sampling *sampler)
{
    struct cgroup_memory *state = opaque;
    int rc = state->scope ? 0 : find_scope(state, sampler);
    if (!state->scope)
        return rc;
    uint64_t used;
    if ((rc = jm_source_number(sampler, &state->used, state->scope, state->files->used, &used)) < 0)
        return rc;
    jm_emit_reading(sampler, &state->slots[USED], &metrics[USED], NULL, used);
    if (sampler->slow)
        sample_slowly(state, sampler, used);
    if ((rc = sample_kills(state, sampler)) < 0)
        jm_note(sampler, rc, "OOM kills cannot be read");
    return 0;
}

static void cgroup_memory_close(void *opaque)
{
    struct cgroup_memory *state = opaque;
    jm_source_close(&state->used);
    jm_source_close(&state->events);
    jm_cgroup_free(&state->cgroup);
}

const struct jm_collector jm_collector_cgroup_memory = {
    .name = "cgroup_memory",
    .what = "cgroup memory",
    .absent = "no cgroup controls memory here",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct cgroup_memory),
    .sample = cgroup_memory_sample,
    .close = cgroup_memory_close,
};
