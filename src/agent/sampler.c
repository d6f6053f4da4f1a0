#include "agent/sampler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/gpu_watch.h"
#include "agent/hang_watch.h"
#include "agent/keeper.h"
#include "agent/roster.h"
#include "analysis/names.h"
#include "analysis/pulse.h"
#include "base/array.h"
#include "base/text.h"
#include "collect/coverage.h"
#include "collect/neighbours.h"
#include "collect/node.h"
#include "collect/queue_time.h"
#include "collect/rank_ends.h"
#include "job/env.h"
#include "store/trace_store.h"

#define PERIOD_NS JM_NS_PER_SECOND
#define TICKS_PER_SAVE 2
#define TICKS_PER_RUN_CHECK 10
/* Captures are dropped while this much waits for a hung archive. */
#define MAX_UNSAVED_TRACE_BYTES ((size_t)1 << 20)

/* Extra looks at the processes alone, so that a short job's are seen. */
static const int64_t early_looks_ms[] = {50, 200, 500};

struct jm_sampler {
    const struct jm_plan *plan;
    struct jm_keeper keeper;
    struct jm_node *node;
    struct jm_gpu_watch *gpus;
    struct jm_neighbours *neighbours;
    struct jm_hang_watch *hangs;
    struct jm_coverage *coverage;
    struct jm_queue_question queue;
    struct jm_rank_ends *rank_ends;
    bool asked_why;             /* Of the scheduler, on a request to end. */
    struct jm_series_set usage; /* The profile's usage, for the trace. */
    struct jm_buffer trace;
    int64_t start_ns;
    int64_t next_tick_ns;
    uint64_t ticks;
    size_t early_looks;
};

static void on_program(void *context, int32_t pid, const char *name, struct jm_place place)
{
    struct jm_sampler *sampler = context;
    jm_rank_ends_meet(sampler->rank_ends, pid, name, place, &sampler->keeper.profile);
    jm_coverage_check_process(sampler->coverage, pid, name, place, &sampler->keeper.profile);
}

static int list_processes(void *context, bool busy, struct jm_pids *out)
{
    const struct jm_tracker *tracker = ((struct jm_sampler *)context)->keeper.tracker;
    return (busy ? jm_tracker_busy_pids : jm_tracker_pids)(tracker, &out->items, &out->count);
}

static int begin_part(struct jm_sampler *sampler)
{
    struct jm_profile *profile = &sampler->keeper.profile;
    int rc = jm_plan_describe(sampler->plan, profile);
    if (rc == 0)
        rc = jm_set_text(&profile->identity.job_id, jm_archiver_job_id(sampler->keeper.archiver));
    if (rc == 0 && sampler->keeper.folder->fd < 0)
        rc = jm_profile_add_gap(profile, "MPI calls and the job's own metrics",
                                "no runtime folder could be used", "jobmeter doctor");
    jm_set_deadline(&profile->stop, (double)jm_env_number(environ, "SLURM_JOB_START_TIME"),
                    (double)jm_env_number(environ, "SLURM_JOB_END_TIME"));
    if (rc == 0)
        jm_queue_ask(&sampler->queue, &sampler->plan->known.identity, environ);
    return rc;
}

int jm_sampler_create(const struct jm_plan *plan, const struct jm_part_folder *folder,
                      struct jm_archiver *archiver, struct jm_sampler **out)
{
    struct jm_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return -ENOMEM;
    sampler->plan = plan;
    sampler->rank_ends = jm_rank_ends_create(plan->clock);
    struct jm_profile *profile = &sampler->keeper.profile;
    int rc =
        jm_keeper_open(&sampler->keeper, folder, archiver, plan->clock,
                       (struct jm_tracker_hooks){on_program, sampler}, plan->known.identity.shared);
    if (rc == 0 && !profile->identity.job_id)
        rc = begin_part(sampler);
    if (rc == 0)
        rc = jm_node_create(JM_SYSTEM_ROOTS, &profile->node, &sampler->node);
    if (rc == 0)
        rc = jm_coverage_create(JM_SYSTEM_ROOTS, plan->command,
                                plan->mpi_wrapper[0] ? plan->mpi_wrapper : NULL, plan->state_dir,
                                &sampler->coverage);
    if (rc < 0) {
        jm_sampler_destroy(sampler);
        return rc;
    }
    jm_coverage_check_command(sampler->coverage, profile);
    sampler->gpus = jm_gpu_watch_create(profile->identity.node, (double)PERIOD_NS / 1e9);
    sampler->neighbours =
        jm_neighbours_create(JM_SYSTEM_ROOTS, (struct jm_own_processes){list_processes, sampler});
    sampler->hangs = jm_hang_watch_create(plan, &sampler->keeper);
    sampler->start_ns = sampler->next_tick_ns = jm_monotonic_ns();
    *out = sampler;
    return 0;
}

void jm_sampler_destroy(struct jm_sampler *sampler)
{
    if (!sampler)
        return;
    jm_queue_drop(&sampler->queue);
    jm_rank_ends_destroy(sampler->rank_ends);
    jm_node_destroy(sampler->node);
    jm_gpu_watch_destroy(sampler->gpus);
    jm_neighbours_destroy(sampler->neighbours);
    jm_hang_watch_destroy(sampler->hangs);
    jm_coverage_destroy(sampler->coverage);
    jm_keeper_close(&sampler->keeper);
    jm_series_set_free(&sampler->usage);
    jm_buffer_free(&sampler->trace);
    free(sampler);
}

/* A sensor that the node lacks is no news, except that the report has a line for energy. */
static void note_unread_collectors(struct jm_sampler *sampler)
{
    for (size_t i = 0; i < jm_node_collector_count(); i++) {
        struct jm_collector_status status = jm_node_status(sampler->node, i);
        jm_profile_remove_gap(&sampler->keeper.profile, status.what);
        if (status.code < 0 && (status.code != -ENODEV || strcmp(status.name, "energy") == 0))
            jm_profile_add_gap(&sampler->keeper.profile, status.what, status.reason, NULL);
    }
}

static void set_total(struct jm_series_set *set, const char *key, const char *help, double total)
{
    struct jm_series *series = isnan(total) ? NULL : jm_series_get(set, JM_COUNTER, key, help);
    if (series)
        series->total = total;
}

static void capture_trace(struct jm_sampler *sampler)
{
    const struct jm_profile *profile = &sampler->keeper.profile;
#define X(field, key, help) set_total(&sampler->usage, key, help, profile->usage.field);
    JM_USAGE_FIELDS(X)
#undef X
    struct jm_series *rss =
        isnan(profile->rss_bytes)
            ? NULL
            : jm_series_get(&sampler->usage, JM_GAUGE, JM_SERIES_RSS, JM_SERIES_RSS_HELP);
    if (rss)
        jm_gauge_observe(&rss->gauge, profile->rss_bytes, profile->beat_time);
    const struct jm_series_set *const sets[] = {&sampler->usage, &profile->node,
                                                &profile->tally.series};
    jm_trace_capture(&sampler->trace, profile->beat_time, sets, JM_COUNT(sets));
}

static void look(struct jm_sampler *sampler, const struct jm_run *own, bool check_runs)
{
    jm_queue_listen(&sampler->queue, false, &sampler->keeper.profile);
    jm_roster_enter(&sampler->keeper.profile, own, &sampler->plan->known);
    jm_rank_ends_notice(sampler->rank_ends);
    jm_keeper_update(&sampler->keeper, jm_monotonic_ns(), check_runs);
    sampler->keeper.has_unsaved_end |=
        jm_rank_ends_book(sampler->rank_ends, &sampler->keeper.profile);
}

/* Waits for up to a second. Returns whether the scheduler gave a reason. */
static bool ask_why(struct jm_sampler *sampler)
{
    struct jm_profile *profile = &sampler->keeper.profile;
    struct jm_queue_question question = {0};
    if (profile->stop.reason != JM_STOP_NONE)
        return false;
    jm_queue_ask_end(&question, &sampler->plan->known.identity, environ);
    jm_queue_listen(&question, true, profile);
    return profile->stop.reason != JM_STOP_NONE;
}

/* A batch script dies of the same signal, and all that it leaves behind is then killed. */
static void save_request_to_end(struct jm_sampler *sampler, const struct jm_run *own)
{
    sampler->asked_why = true;
    look(sampler, own, false);
    jm_keeper_save(&sampler->keeper, &sampler->trace, false);
    if (ask_why(sampler)) {
        sampler->keeper.has_unsaved_end = true;
        jm_keeper_save(&sampler->keeper, &sampler->trace, false);
    }
}

int jm_sampler_fd(const struct jm_sampler *sampler)
{
    return sampler ? jm_rank_ends_fd(sampler->rank_ends) : -1;
}

static void tick(struct jm_sampler *sampler, const struct jm_run *own)
{
    struct jm_keeper *keeper = &sampler->keeper;
    uint64_t number = sampler->ticks++;
    look(sampler, own, keeper->profile.run_count > 1 && number % TICKS_PER_RUN_CHECK == 0);
    jm_neighbours_update(sampler->neighbours, false, &keeper->profile);
    jm_node_sample(sampler->node, keeper->profile.beat_time, false);
    jm_gpu_watch_update(sampler->gpus, keeper->tracker, false, &keeper->profile);
    bool hangs = jm_hang_watch_tick(sampler->hangs);
    if (number == 0)
        note_unread_collectors(sampler);
    if (sampler->trace.size < MAX_UNSAVED_TRACE_BYTES)
        capture_trace(sampler);
    if (number == 0 || number % TICKS_PER_SAVE == 1 || keeper->has_unsaved_end ||
        keeper->has_events || hangs)
        jm_keeper_save(keeper, &sampler->trace, false);
}

void jm_sampler_notice(struct jm_sampler *sampler)
{
    jm_rank_ends_notice(sampler->rank_ends);
}

static int64_t next_early_look_ns(const struct jm_sampler *sampler)
{
    if (sampler->early_looks >= JM_COUNT(early_looks_ms))
        return INT64_MAX;
    return sampler->start_ns + early_looks_ms[sampler->early_looks] * JM_NS_PER_MS;
}

static int64_t earliest(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t jm_sampler_advance(struct jm_sampler *sampler, const struct jm_run *own)
{
    if (own->asked.signal && !sampler->asked_why)
        save_request_to_end(sampler, own);
    int64_t now_ns = jm_monotonic_ns();
    struct jm_tracker *tracker = sampler->keeper.tracker;
    if (now_ns >= sampler->next_tick_ns) {
        tick(sampler, own);
        /* Ticks that were missed, as when the job was suspended, are not made up for. */
        sampler->next_tick_ns += (1 + (now_ns - sampler->next_tick_ns) / PERIOD_NS) * PERIOD_NS;
    } else if (now_ns >= next_early_look_ns(sampler)) {
        look(sampler, own, false);
        jm_neighbours_update(sampler->neighbours, false, &sampler->keeper.profile);
        jm_gpu_watch_update(sampler->gpus, tracker, false, &sampler->keeper.profile);
    } else if (now_ns >= jm_tracker_next_probe_ns(tracker)) {
        jm_tracker_probe(tracker, now_ns);
    }
    while (now_ns >= next_early_look_ns(sampler))
        sampler->early_looks++;
    return earliest(earliest(sampler->next_tick_ns, next_early_look_ns(sampler)),
                    jm_tracker_next_probe_ns(tracker));
}

const struct jm_buffer *jm_sampler_hang_order(const struct jm_sampler *sampler)
{
    return jm_hang_watch_order(sampler->hangs);
}

static bool has_ranks(const struct jm_profile *profile)
{
    for (size_t i = 0; i < profile->rank_count; i++)
        if (profile->ranks[i].place.launcher != JM_LAUNCHER_NONE)
            return true;
    return profile->inside_command;
}

struct jm_profile *jm_sampler_finish(struct jm_sampler *sampler, const struct jm_run *own)
{
    struct jm_profile *profile = &sampler->keeper.profile;
    jm_pulse_keep(&profile->progress);
    look(sampler, own, true);
    jm_neighbours_update(sampler->neighbours, true, profile);
    jm_node_sample(sampler->node, profile->beat_time, true);
    jm_gpu_watch_update(sampler->gpus, sampler->keeper.tracker, true, profile);
    note_unread_collectors(sampler);
    if (jm_profile_state(profile, profile->beat_time, NULL) == JM_PART_ENDED)
        jm_coverage_conclude(sampler->coverage, profile);
    /* Without the wrapper, ranks that spin in MPI pass for ranks that compute. */
    if (!sampler->plan->mpi_wrapper[0] && has_ranks(profile))
        jm_profile_add_gap(profile, JM_GAP_MPI_CALLS, "turned off by -e none", NULL);
    capture_trace(sampler);
    jm_queue_listen(&sampler->queue, true, profile);
    /* The job may have ended of a signal before its `run` had that one too. */
    if ((own->status || own->asked.signal) && !sampler->asked_why)
        ask_why(sampler);
    jm_keeper_save(&sampler->keeper, &sampler->trace, true);
    return profile;
}
