#include "metrics/profile.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

void jm_profile_init(struct jm_profile *profile)
{
    *profile = (struct jm_profile){
        .watched = JM_NOT_WATCHED,
        .start_time = NAN,
        .submit_time = NAN,
        .grant_time = NAN,
        .beat_time = NAN,
        .clock_step_seconds = NAN,
        .usable_cpus = NAN,
        .node_memory_bytes = NAN,
        .usage = jm_usage_unknown(),
        .peak_rss_bytes = NAN,
        .rss_bytes = NAN,
    };
}

static void free_gap(struct jm_gap *gap)
{
    free(gap->what);
    free(gap->why);
    free(gap->command);
}

void jm_profile_free(struct jm_profile *profile)
{
    jm_identity_free(&profile->identity);
    free(profile->command);
    free(profile->user);
    free(profile->run_dir);
    free(profile->mpi_library);
    free(profile->inside_command);
    for (size_t i = 0; i < profile->param_count; i++) {
        free(profile->params[i].name);
        free(profile->params[i].value);
    }
    free(profile->params);
    free(profile->runs);
    jm_watched_free(&profile->watched);
    free(profile->casualties);
    free(profile->ranks);
    free(profile->neighbours);
    jm_progress_free(&profile->progress);
    jm_tally_free(&profile->tally);
    jm_series_set_free(&profile->node);
    for (size_t i = 0; i < profile->gap_count; i++)
        free_gap(&profile->gaps[i]);
    free(profile->gaps);
    jm_profile_init(profile);
}

struct jm_run *jm_profile_run(struct jm_profile *profile, struct jm_process_id supervisor)
{
    for (size_t i = 0; i < profile->run_count; i++)
        if (jm_process_equal(profile->runs[i].supervisor, supervisor))
            return &profile->runs[i];
    struct jm_run *run = JM_ARRAY_PUSH(profile->runs, profile->run_count);
    if (run)
        *run = (struct jm_run){.supervisor = supervisor,
                               .start_time = NAN,
                               .end_time = NAN,
                               .reaped = jm_usage_unknown(),
                               .reaped_peak_rss_bytes = NAN,
                               .usage = jm_usage_unknown()};
    return run;
}

struct jm_rank *jm_profile_rank(struct jm_profile *profile, struct jm_place place)
{
    for (size_t i = 0; i < profile->rank_count; i++) {
        struct jm_rank *rank = &profile->ranks[i];
        if (jm_place_equal(rank->place, place)) {
            if (place.size > rank->place.size)
                rank->place = place;
            return rank;
        }
    }
    struct jm_rank *rank = JM_ARRAY_PUSH(profile->ranks, profile->rank_count);
    if (rank)
        *rank = (struct jm_rank){.place = place,
                                 .start_time = NAN,
                                 .end_time = NAN,
                                 .usage = jm_usage_unknown(),
                                 .peak_rss_bytes = NAN,
                                 .activity = {.waiting = NAN, .blocked = NAN},
                                 .alone = {.waiting = NAN, .blocked = NAN}};
    return rank;
}

int jm_profile_add_gap(struct jm_profile *profile, const char *what, const char *why,
                       const char *command)
{
    for (size_t i = 0; i < profile->gap_count; i++)
        if (strcmp(profile->gaps[i].what, what) == 0)
            return 0;
    struct jm_gap gap = {0}, *added = NULL;
    if (jm_set_text(&gap.what, what) < 0 || jm_set_text(&gap.why, why) < 0 ||
        jm_set_text(&gap.command, command) < 0 ||
        !(added = JM_ARRAY_PUSH(profile->gaps, profile->gap_count))) {
        free_gap(&gap);
        return -ENOMEM;
    }
    *added = gap;
    return 0;
}

void jm_profile_remove_gap(struct jm_profile *profile, const char *what)
{
    for (size_t i = 0; i < profile->gap_count; i++) {
        struct jm_gap *gap = &profile->gaps[i];
        if (strcmp(gap->what, what) == 0) {
            free_gap(gap);
            memmove(gap, gap + 1, (--profile->gap_count - i) * sizeof *gap);
            return;
        }
    }
}

int jm_profile_set_param(struct jm_profile *profile, const char *name, const char *value)
{
    for (size_t i = 0; i < profile->param_count; i++)
        if (strcmp(profile->params[i].name, name) == 0)
            return jm_set_text(&profile->params[i].value, value);
    struct jm_param param = {0}, *added = NULL;
    if (jm_set_text(&param.name, name) < 0 || jm_set_text(&param.value, value) < 0 ||
        !(added = JM_ARRAY_PUSH(profile->params, profile->param_count))) {
        free(param.name);
        free(param.value);
        return -ENOMEM;
    }
    *added = param;
    return 0;
}

void jm_run_set_hung(struct jm_run *run)
{
    run->hung = true;
    run->status = run->end == JM_RUN_SIGNALLED ? run->status : SIGTERM;
    run->end = JM_RUN_SIGNALLED;
}

int jm_profile_set_bare_run(struct jm_profile *profile, bool going)
{
    profile->run_count = 0;
    struct jm_run *run = jm_profile_run(profile, (struct jm_process_id){0});
    if (!run)
        return -ENOMEM;
    run->start_time = profile->start_time;
    if (!going) {
        run->end = JM_RUN_EXITED;
        run->status = JM_STATUS_UNKNOWN;
        run->end_time = profile->beat_time;
    }
    return 0;
}

enum jm_part_state jm_profile_state(const struct jm_profile *profile, double now,
                                    bool (*is_gone)(struct jm_process_id))
{
    bool beating =
        now - jm_add_known(profile->beat_time, profile->clock_step_seconds) < JM_SILENCE_SECONDS;
    enum jm_part_state state = JM_PART_ENDED;
    for (size_t i = 0; i < profile->run_count; i++) {
        const struct jm_run *run = &profile->runs[i];
        if (run->end != JM_RUN_GOING)
            continue;
        if (beating && !(is_gone && is_gone(run->supervisor)))
            return JM_PART_RUNNING;
        state = JM_PART_SILENT;
    }
    return state;
}

bool jm_is_job_gpu_series(const struct jm_series *series)
{
    return jm_starts_with(series->key, JM_SERIES_JOB_GPU);
}

static int add_node_series(const struct jm_profile *profile, bool of_gpus,
                           struct jm_series_set *into)
{
    for (size_t i = 0; i < profile->node.count; i++) {
        const struct jm_series *series = profile->node.items[i];
        if (jm_is_job_gpu_series(series) != of_gpus)
            continue;
        struct jm_series *sum = jm_series_get(into, series->kind, series->key, series->help);
        if (!sum || jm_series_merge(sum, series) < 0)
            return -ENOMEM;
    }
    return 0;
}

int jm_profile_add_node_series(const struct jm_profile *profile, struct jm_series_set *into)
{
    return add_node_series(profile, false, into);
}

int jm_profile_add_series(const struct jm_profile *profile, struct jm_series_set *into)
{
    const struct jm_series usage[] = {
#define X(field, name, text) \
    {.kind = JM_COUNTER, .key = (name), .help = (text), .total = profile->usage.field},
        JM_USAGE_FIELDS(X)
#undef X
    };
    for (size_t i = 0; i < sizeof usage / sizeof *usage; i++) {
        if (isnan(usage[i].total))
            continue;
        struct jm_series *sum = jm_series_get(into, JM_COUNTER, usage[i].key, usage[i].help);
        if (!sum)
            return -ENOMEM;
        sum->total += usage[i].total;
    }
    int rc = add_node_series(profile, true, into);
    return rc < 0 ? rc : jm_series_set_merge(into, &profile->tally.series);
}
