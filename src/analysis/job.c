/* Reduces each part to what the job keeps of it. */
#include "analysis/job.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/names.h"
#include "base/array.h"
#include "base/text.h"

/* Beyond this, a time can only be damage. */
#define MAX_UNIX_SECONDS 1e11

void jm_job_init(struct jm_job *job, enum jm_job_depth depth)
{
    *job = (struct jm_job){.depth = depth,
                           .usage = jm_usage_unknown(),
                           .mpi_cpu_seconds = NAN,
                           .first_push_time = NAN,
                           .last_push_time = NAN,
                           .start_time = NAN,
                           .end_time = NAN,
                           .peak_rss_bytes = NAN,
                           .allotted = {NAN, NAN, NAN},
                           .machine = {NAN, NAN, NAN}};
}

void jm_job_free(struct jm_job *job)
{
    for (size_t i = 0; i < job->part_count; i++) {
        jm_part_ranks_free(&job->parts[i].ranks);
        jm_progress_free(&job->parts[i].progress);
        free(job->parts[i].increases);
        free(job->parts[i].end.survived);
    }
    for (size_t i = 0; i < job->launch_count; i++) {
        free(job->launches[i]->functions.items);
        free(job->launches[i]);
    }
    for (size_t i = 0; i < job->rank_count; i++)
        free(job->ranks[i].functions.items);
    for (size_t i = 0; i < job->text_count; i++)
        free(job->texts[i]);
    for (size_t i = 0; i < job->record_count; i++)
        jm_watched_free(&job->records[i].watched);
    free(job->records);
    free(job->parts);
    free(job->launches);
    free(job->gaps);
    free(job->params);
    free(job->attempts);
    free(job->functions.items);
    free(job->ranks);
    free(job->texts);
    jm_gpu_stays_free(&job->gpu_stays);
    jm_series_set_free(&job->series);
    jm_map_free(&job->launch_index);
    jm_map_free(&job->text_index);
    jm_job_init(job, job->depth);
}

/* Points `field` at the job's one copy of `text`, so equal texts have equal addresses. NULL leaves
 * it as it is. Returns false without memory. */
static bool keep(struct jm_job *job, const char **field, const char *text)
{
    if (!text)
        return true;
    char *copy = jm_map_get(&job->text_index, text, strlen(text) + 1);
    if (!copy) {
        char **slot = JM_ARRAY_PUSH(job->texts, job->text_count);
        if (!slot || !(copy = *slot = strdup(text)) ||
            jm_map_put(&job->text_index, copy, strlen(copy) + 1, copy) < 0)
            return false;
    }
    *field = copy;
    return true;
}

static bool add_note(struct jm_job *job, struct jm_job_note **notes, size_t *count,
                     struct jm_job_note note)
{
    const char *name = NULL;
    if (!keep(job, &name, note.name))
        return false;
    if (!name)
        return true;
    struct jm_job_note *kept = NULL;
    for (size_t i = 0; i < *count && !kept; i++)
        if ((*notes)[i].name == name)
            kept = &(*notes)[i];
    if (kept && !(note.time > kept->time))
        return true;
    if (!kept && !(kept = JM_ARRAY_PUSH(*notes, *count)))
        return false;
    *kept = (struct jm_job_note){.name = name, .time = note.time};
    return keep(job, &kept->text, note.text) && keep(job, &kept->command, note.command);
}

static bool add_notes(struct jm_job *job, const struct jm_profile *profile)
{
    bool ok = true;
    for (size_t i = 0; i < profile->gap_count && ok; i++) {
        const struct jm_gap *gap = &profile->gaps[i];
        ok = add_note(job, &job->gaps, &job->gap_count,
                      (struct jm_job_note){gap->what, gap->why, gap->command, profile->start_time});
    }
    for (size_t i = 0; i < profile->param_count && ok; i++) {
        const struct jm_param *param = &profile->params[i];
        ok = add_note(job, &job->params, &job->param_count,
                      (struct jm_job_note){param->name, param->value, NULL, profile->start_time});
    }
    return ok;
}

const struct jm_job_note *jm_job_gap(const struct jm_job *job, const char *what)
{
    for (size_t i = 0; i < job->gap_count; i++)
        if (jm_starts_with(job->gaps[i].name, what))
            return &job->gaps[i];
    return NULL;
}

/* torchrun's own restarts stay attempts of their own. */
static bool join_stay(struct jm_job *job, struct jm_job_launch *launch, const char *stay_key,
                      const char *own)
{
    char key[2 * JM_STAY_KEY_SIZE];
    const char *restart = own ? strstr(own, " restart ") : NULL;
    snprintf(key, sizeof key, "%s%s", stay_key, restart ? restart : "");
    return keep(job, &launch->attempt_key, key);
}

/* Pods that replace others may have the same launch, so each of a watcher's attempts has its own.
 */
static struct jm_job_launch *find_launch(struct jm_job *job, const char *part,
                                         const struct jm_profile *profile, double start, double end)
{
    char id[sizeof profile->identity.launch], stay_key[JM_STAY_KEY_SIZE] = "";
    char key[sizeof id + sizeof stay_key];
    jm_copy_text(id, sizeof id, profile->identity.launch[0] ? profile->identity.launch : part);
    const struct jm_stay *stay = jm_job_stay_at(job, start, end, stay_key);
    snprintf(key, sizeof key, "%s%s", id, stay_key);
    struct jm_job_launch *launch = jm_map_get(&job->launch_index, key, strlen(key) + 1);
    if (launch)
        return launch;
    struct jm_job_launch **slot = NULL;
    if (!(launch = malloc(sizeof *launch)) ||
        !(slot = JM_ARRAY_PUSH(job->launches, job->launch_count))) {
        free(launch);
        return NULL;
    }
    *launch = (struct jm_job_launch){.start_time = NAN, .end_time = NAN, .peak_rss_bytes = NAN};
    *slot = launch;
    launch->stay = stay;
    const char *kept = NULL;
    if (!keep(job, &launch->id, id) || !keep(job, &kept, key) ||
        jm_map_put(&job->launch_index, kept, strlen(key) + 1, launch) < 0 ||
        (stay && !join_stay(job, launch, stay_key, profile->identity.attempt)))
        return NULL;
    return launch;
}

static bool name_launch(struct jm_job *job, struct jm_job_launch *launch,
                        const struct jm_profile *profile, bool first)
{
    const struct jm_identity *identity = &profile->identity;
    const struct {
        const char **field, *text;
    } names[] = {
        {&launch->attempt_key, launch->stay ? NULL : identity->attempt},
        {&launch->command, profile->command},
        {&launch->user, profile->user},
        {&launch->run_dir, profile->run_dir},
        {&launch->mpi_library, profile->mpi_library},
        {&launch->scheduler_id, identity->scheduler_id},
        {&launch->step, identity->step},
        {&launch->partition, identity->partition},
        {&launch->cluster, identity->cluster},
        {&launch->inside_command, profile->inside_command},
    };
    for (size_t i = 0; i < JM_COUNT(names); i++)
        if ((first || !*names[i].field) && !keep(job, names[i].field, names[i].text))
            return false;
    return true;
}

static void expect(struct jm_job_launch *launch, const struct jm_profile *profile)
{
    static const char *const out_of_sight[] = {JM_GAPS_OUT_OF_SIGHT};
    for (size_t i = 0; i < profile->gap_count; i++)
        for (size_t j = 0; j < JM_COUNT(out_of_sight) && profile->gaps[i].what; j++)
            launch->out_of_sight |= strcmp(profile->gaps[i].what, out_of_sight[j]) == 0;
    launch->imported |= profile->imported;
    if (profile->expected_size > launch->expected_size)
        launch->expected_size = profile->expected_size;
    for (size_t i = 0; i < profile->run_count && profile->inside_command; i++)
        if (!profile->runs[i].nested)
            launch->starter = profile->runs[i].place.launcher;
    /* A node works this out from its own share of the ranks, so one with few guesses too high. */
    int nodes = profile->identity.node_count;
    if (nodes > 0 && (launch->node_count == 0 || nodes < launch->node_count))
        launch->node_count = nodes;
}

static double known_time(double time)
{
    return time >= 0 && time < MAX_UNIX_SECONDS ? time : NAN;
}

/* The runs' own times come first, since the last sample is taken after they have ended. */
static void find_span(const struct jm_profile *profile, double *start, double *end)
{
    double beat = known_time(profile->beat_time);
    *start = *end = NAN;
    for (size_t i = 0; i < profile->run_count; i++) {
        double run_end = known_time(profile->runs[i].end_time);
        *start = fmin(*start, known_time(profile->runs[i].start_time));
        *end = fmax(*end, isnan(run_end) ? beat : run_end);
    }
    if (isnan(*start))
        *start = known_time(profile->start_time);
    *end = fmax(isnan(*end) ? beat : *end, *start);
    *start = fmin(*start, *end);
}

static double positive(double amount)
{
    return amount > 0 && isfinite(amount) ? amount : NAN;
}

static double tighter(const struct jm_profile *profile, double granted, const char *limit_key)
{
    const struct jm_series *limit = jm_series_find(&profile->node, JM_GAUGE, limit_key);
    bool limited = limit && limit->gauge.count > 0;
    return fmin(positive(granted), limited ? positive(limit->gauge.last) : NAN);
}

/* Counters wait in the part until it is known which parts overlap. */
static bool add_node_series(struct jm_job *job, struct jm_job_part *part,
                            const struct jm_series_set *node)
{
    for (size_t i = 0; i < node->count; i++) {
        const struct jm_series *from = node->items[i];
        if (jm_is_job_gpu_series(from))
            continue;
        struct jm_series *series = jm_series_get(&job->series, from->kind, from->key, from->help);
        if (!series)
            return false;
        if (from->kind != JM_COUNTER) {
            if (jm_series_merge(series, from) < 0)
                return false;
        } else if (from->total > 0) {
            struct jm_node_increase *slot = JM_ARRAY_PUSH(part->increases, part->increase_count);
            if (!slot)
                return false;
            *slot = (struct jm_node_increase){series, from->total};
        }
    }
    return true;
}

static bool add_mpi(struct jm_job *job, struct jm_job_launch *launch, const struct jm_tally *tally)
{
    for (size_t i = 0; i < tally->rank_count; i++) {
        const struct jm_rank_mpi *rank = &tally->ranks[i];
        if (rank->call_count == 0)
            continue;
        job->mpi_cpu_seconds = jm_add_known(job->mpi_cpu_seconds, rank->time.mpi_cpu_seconds);
        if (jm_functions_add(&launch->functions, rank->calls, rank->call_count, 1) < 0)
            return false;
    }
    return true;
}

static bool fill_part(struct jm_job *job, struct jm_job_part *part,
                      const struct jm_profile *profile, enum jm_part_state state)
{
    static const enum jm_rank_detail detail[] = {[JM_JOB_OUTLINE] = JM_RANKS_SUM,
                                                 [JM_JOB_TOTALS] = JM_RANKS_EACH,
                                                 [JM_JOB_RANKS] = JM_RANKS_FUNCTIONS};
    const struct jm_identity *identity = &profile->identity;
    if (!keep(job, &part->host, identity->node))
        return false;
    part->silent = state == JM_PART_SILENT;
    part->outcome = jm_outcome_of_part(profile, state);
    part->outcome.host = part->host;
    if (jm_part_end_find(profile, &part->outcome, &part->end) < 0)
        return false;
    part->usage = profile->usage;
    part->peak_rss_bytes = profile->peak_rss_bytes;
    part->allotted = (struct jm_capacity){
        tighter(profile, identity->allotted_cpus, JM_SERIES_CPU_LIMIT),
        tighter(profile, identity->allotted_memory_bytes, JM_SERIES_MEMORY_LIMIT),
        positive(identity->allotted_gpus)};
    part->cpus_granted = identity->allotted_cpus > 0;
    part->crowding = profile->crowding;
    for (size_t i = 0; i < profile->neighbour_count; i++) {
        const struct jm_neighbour *neighbour = &profile->neighbours[i];
        if (neighbour->amount > part->neighbours[neighbour->resource].amount)
            part->neighbours[neighbour->resource] = *neighbour;
    }
    part->threads_per_core = profile->threads_per_core;
    part->machine = (struct jm_capacity){positive(profile->usable_cpus),
                                         positive(profile->node_memory_bytes), NAN};
    if (!profile->imported &&
        jm_part_ranks_find(profile, state, part->host, part->end_time - part->start_time,
                           detail[job->depth], &part->ranks) < 0)
        return false;
    return job->depth == JM_JOB_OUTLINE || (add_node_series(job, part, &profile->node) &&
                                            add_mpi(job, part->launch, &profile->tally));
}

int jm_job_add(struct jm_job *job, const char *name, const struct jm_profile *profile,
               enum jm_part_state state)
{
    if (profile->watched.state != JM_WATCHED_NOT)
        return jm_job_add_watched(job, &profile->watched, state);
    if (job->depth != JM_JOB_OUTLINE &&
        (jm_series_set_merge(&job->series, &profile->tally.series) < 0 || !add_notes(job, profile)))
        return -ENOMEM;
    jm_usage_add(&job->usage, &profile->usage);
    double start, end;
    find_span(profile, &start, &end);
    if (job->depth != JM_JOB_OUTLINE &&
        jm_gpu_stays_add(&job->gpu_stays, profile, start, end, &job->series) < 0)
        return -ENOMEM;
    if (profile->pushes_only) {
        job->first_push_time = fmin(job->first_push_time, start);
        job->last_push_time = fmax(job->last_push_time, end);
        job->is_being_pushed |= state != JM_PART_ENDED;
    }
    if (profile->pushes_only || isnan(start))
        return 0;

    struct jm_job_launch *launch = find_launch(job, name, profile, start, end);
    if (!launch || !name_launch(job, launch, profile, start < launch->start_time))
        return -ENOMEM;
    bool is_bare = profile->run_count == 0 || profile->runs[0].supervisor.pid == 0;
    launch->bare = is_bare && (launch->bare || isnan(launch->start_time));
    launch->start_time = fmin(launch->start_time, start);
    launch->end_time = fmax(launch->end_time, end);
    expect(launch, profile);
    if (known_time(profile->submit_time) <= known_time(profile->grant_time))
        launch->queue = (struct jm_queue_stay){profile->submit_time, profile->grant_time};
    if (profile->io_method != JM_IO_UNSEEN &&
        (job->io_method == JM_IO_UNSEEN || profile->io_method < job->io_method))
        job->io_method = profile->io_method;

    struct jm_job_part *part = JM_ARRAY_PUSH(job->parts, job->part_count);
    if (!part)
        return -ENOMEM;
    *part = (struct jm_job_part){.launch = launch, .start_time = start, .end_time = end};
    if (job->depth != JM_JOB_OUTLINE && jm_progress_copy(&part->progress, &profile->progress) < 0)
        return -ENOMEM;
    return fill_part(job, part, profile, state) ? 0 : -ENOMEM;
}
