#include "agent/daemon/views/saver.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "loop/log.h"
#include "metrics/trace_capture.h"

#define TRACE_SECONDS 1.0
#define SAVE_SECONDS 2.0
#define HEARTBEAT_SECONDS 10.0
/* Samples of main and the node wait this long, to spare an idle daemon the writes. */
#define OWN_WRITE_SECONDS 4.0
/* A part that has not changed for this long is traced only with its heartbeat. */
#define RESTING_SECONDS 60.0
/* While no job changes, main takes this share of a core. */
#define RESTING_MAIN_SHARE 0.0005

#define STALL_SECONDS 2.0

#define BATCH_PARTS 1024
#define BATCH_BYTES ((size_t)1 << 20)
/* What one lane adds to a tick's batch, and the samples that may wait for a later one. */
#define LANE_BYTES (BATCH_BYTES / 4)
/* Other writers read their file back at each visit, and hold no memory or descriptor between. */
#define MAX_KEPT_WRITERS 128
#define MAX_KEPT_PUSHED_WRITERS 32
#define MAX_KEPT_SERIES 20000
/* While more ended parts than this wait, those that have no trace yet get none. */
#define MAX_TRACED_BACKLOG 500

static struct jm_save_batch *new_batch(struct jm_views *views)
{
    struct jm_save_batch *batch = calloc(1, sizeof *batch);
    if (batch)
        batch->views = views;
    return batch;
}

static bool is_full(const struct jm_save_batch *batch)
{
    return batch->count >= BATCH_PARTS || batch->bytes >= BATCH_BYTES;
}

static int add_series(struct jm_part *part, struct jm_series_set *into)
{
    if (part->job)
        return part->source->add_series(part->context, into);
    return (part->lane == JM_LANE_MAIN ? jm_views_add_main : jm_views_add_node)(part->views, into);
}

static void capture(struct jm_part *part, const struct jm_series_set *set)
{
    double now = jm_views_clock();
    double seconds = part->trace_time > part->views->stall_time ? now - part->trace_time : 0;
    part->trace_time = now;
    part->untraced = part->lane == JM_LANE_NODE;
    part->series_count = set->count;
    if (set->count > 0)
        jm_trace_capture_span(&part->captures, jm_unix_seconds(), seconds, set);
}

static void sample(struct jm_part *part)
{
    struct jm_series_set set = {0};
    if (add_series(part, &set) == 0)
        capture(part, &set);
    jm_series_set_free(&set);
}

static bool keep_writer(struct jm_part *part, bool wanted)
{
    struct jm_views *views = part->views;
    views->kept_writers -= part->keeps_writer;
    views->kept_series -= part->writer_series;
    size_t most = part->lane == JM_LANE_PUSHED ? MAX_KEPT_PUSHED_WRITERS : MAX_KEPT_WRITERS;
    bool fits =
        views->kept_writers < most && views->kept_series + part->series_count <= MAX_KEPT_SERIES;
    part->keeps_writer = wanted && (fits || part->lane == JM_LANE_NODE);
    part->writer_series = part->keeps_writer ? part->series_count : 0;
    views->kept_writers += part->keeps_writer;
    views->kept_series += part->writer_series;
    return part->keeps_writer;
}

/* Hands over the part's captures. NULL without memory. */
static struct jm_save *add_save(struct jm_save_batch *batch, struct jm_part *part, bool closes)
{
    const struct jm_daemon *daemon = batch->views->daemon;
    struct jm_save *save = JM_ARRAY_PUSH(batch->saves, batch->count);
    if (!save)
        return NULL;
    *save = (struct jm_save){
        .part = part,
        .state_dir = part->job ? daemon->state_dir : daemon->node_dir,
        .job_id = part->job                    ? part->job->id
                  : part->lane == JM_LANE_MAIN ? JM_MAIN_VIEW
                                               : JM_NODE_TRACE,
        .captures = part->captures,
        .closes_writer = !keep_writer(part, !closes && !part->saved_elsewhere),
    };
    batch->bytes += save->captures.size;
    part->captures = (struct jm_buffer){0};
    part->batches++;
    if (!part->job)
        part->save_time = jm_views_clock();
    return save;
}

static void add_profile(struct jm_save_batch *batch, struct jm_save *save, bool writes)
{
    struct jm_part *part = save->part;
    if (part->source->encode(part->context, &save->profile) < 0 || save->profile.failed) {
        save->code = jm_fail(&batch->error, -ENOMEM, "no memory for a profile");
        jm_buffer_free(&save->profile);
    }
    batch->bytes += save->profile.size;
    save->writes_profile = writes && !part->saved_elsewhere && !part->superseded;
    if (writes) {
        part->unsaved = false;
        part->save_time = jm_views_clock();
    }
}

static void add_last_save(struct jm_save_batch *batch, struct jm_part *part)
{
    struct jm_series_set final = {0};
    int rc = add_series(part, &final);
    bool is_traced = isfinite(part->trace_time) || part->views->ending_count <= MAX_TRACED_BACKLOG;
    if (rc == 0 && is_traced && !part->saved_elsewhere && !part->superseded)
        capture(part, &final);
    struct jm_save *save = rc == 0 ? add_save(batch, part, true) : NULL;
    jm_part_line_up(part, save ? NULL : &part->views->refused);
    if (!save) {
        jm_series_set_free(&final);
        return;
    }
    save->final = final;
    save->is_last = part->closing = batch->has_ends = true;
    if (!part->saved_elsewhere)
        add_profile(batch, save, true);
}

static void conclude(struct jm_save_batch *batch, struct jm_save *save)
{
    struct jm_views *views = batch->views;
    struct jm_part *part = save->part;
    part->batches--;
    views->save_count += save->writes_profile && save->code == 0;
    if (batch->is_paced)
        views->lanes[part->lane].budget.spent_seconds += save->cpu_seconds;
    /* No later try would make it fit. */
    bool is_over = save->code == 0 || save->code == -EFBIG;
    if (save->is_last && is_over) {
        jm_part_release(part, &save->final);
    } else if (save->is_last) {
        part->closing = false;
        jm_part_line_up(part, &views->refused);
    } else if (!is_over) {
        part->unsaved = true;
    } else if (save->writes_profile && !part->announced) {
        part->announced = true;
        jm_views_tell_saved(views, part->job->id);
    }
}

static void conclude_all(struct jm_save_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct jm_save *save = &batch->saves[i];
        conclude(batch, save);
        jm_buffer_free(&save->profile);
        jm_buffer_free(&save->captures);
        jm_series_set_free(&save->final);
    }
    free(batch->saves);
    free(batch);
}

static void on_written(void *context)
{
    struct jm_save_batch *batch = context;
    struct jm_views *views = batch->views;
    views->is_saving_ends &= !batch->has_ends;
    views->save_failures += batch->failures;
    if (batch->failures)
        jm_log_rarely("the archive is behind: %s", batch->error.message);
    if (batch->written)
        batch->written(batch->context, batch);
    conclude_all(batch);
    jm_table_evict(views);
    jm_saver_save_ended(views);
}

static int submit(struct jm_save_batch *batch)
{
    bool is_needed = batch->count > 0 || batch->written;
    int rc = is_needed
                 ? jm_queue_submit(batch->views->saves, jm_save_batch_write, on_written, batch)
                 : 0;
    if (rc == 0 && is_needed) {
        batch->views->is_saving_ends |= batch->has_ends;
        return 0;
    }
    for (size_t i = 0; i < batch->count; i++)
        batch->saves[i].code = rc;
    conclude_all(batch);
    return rc;
}

void jm_saver_save_ended(struct jm_views *views)
{
    struct jm_save_batch *batch =
        !views->is_saving_ends && !TAILQ_EMPTY(&views->ending) ? new_batch(views) : NULL;
    if (!batch)
        return;
    for (struct jm_part *part = TAILQ_FIRST(&views->ending), *next; part && !is_full(batch);
         part = next) {
        next = TAILQ_NEXT(part, turn);
        /* A profile that shows an end has all of its events beside it. */
        if (part->appends == 0)
            add_last_save(batch, part);
    }
    submit(batch);
}

/* Half a tick early is nearer the mark than half a tick late. */
static bool has_passed(const struct jm_views *views, double since, double seconds)
{
    return views->now - since >= seconds - fmin(views->daemon->period_seconds, 1) / 2;
}

static bool is_due(const struct jm_part *part)
{
    const struct jm_views *views = part->views;
    double seconds = TRACE_SECONDS;
    if (part->lane != JM_LANE_NODE && views->now - part->change_time > RESTING_SECONDS)
        seconds = fmax(HEARTBEAT_SECONDS, part->job ? 0 : part->cost_seconds / RESTING_MAIN_SHARE);
    return part->batches == 0 && has_passed(views, part->trace_time, seconds);
}

static void visit(struct jm_save_batch *batch, struct jm_part *part)
{
    struct jm_views *views = part->views;
    if (part->saved_elsewhere) {
        jm_part_line_up(part, NULL);
        jm_views_tell_saved(views, part->job->id);
        return;
    }
    jm_part_line_up(part, part->turns);
    sample(part);
    bool waits =
        !has_passed(views, part->save_time, OWN_WRITE_SECONDS) && part->captures.size < LANE_BYTES;
    if (!part->job && (waits || part->captures.size == 0))
        return;
    struct jm_save *save = add_save(batch, part, false);
    if (save && part->job &&
        has_passed(views, part->save_time, part->unsaved ? SAVE_SECONDS : HEARTBEAT_SECONDS))
        add_profile(batch, save, true);
}

static void visit_lane(struct jm_save_batch *batch, struct jm_lane *lane)
{
    size_t most_bytes = batch->bytes + LANE_BYTES;
    const struct jm_part *last = TAILQ_LAST(&lane->parts, jm_part_list);
    for (struct jm_part *part = TAILQ_FIRST(&lane->parts), *next;
         part && batch->bytes < most_bytes && jm_budget_has_room(&lane->budget); part = next) {
        next = part == last ? NULL : TAILQ_NEXT(part, turn);
        if (!is_due(part))
            continue;
        double before = jm_thread_cpu_seconds();
        visit(batch, part);
        part->cost_seconds = jm_thread_cpu_seconds() - before;
        lane->budget.spent_seconds += part->cost_seconds;
    }
}

static void try_again(struct jm_views *views)
{
    /* A batch at each tick, so that a full disk does not keep the worker spinning. */
    for (size_t i = 0; i < BATCH_PARTS && !TAILQ_EMPTY(&views->refused); i++)
        jm_part_line_up(TAILQ_FIRST(&views->refused), &views->ending);
}

void jm_saver_tick(struct jm_views *views, double elapsed_seconds)
{
    for (size_t i = 0; i < JM_LANE_COUNT; i++)
        jm_budget_earn(&views->lanes[i].budget, elapsed_seconds);
    /* Nothing piles up behind an archive that hangs: the traces get a gap. */
    struct jm_queue_state state = jm_queue_state(views->saves);
    struct jm_save_batch *batch =
        (double)state.busy_ns / 1e9 < STALL_SECONDS ? new_batch(views) : NULL;
    if (!batch || elapsed_seconds > views->daemon->period_seconds + STALL_SECONDS)
        views->stall_time = views->now;
    if (!batch)
        return;
    if (TAILQ_EMPTY(&views->ending))
        try_again(views);
    jm_saver_save_ended(views);
    batch->is_paced = true;
    for (size_t i = 0; i < JM_LANE_COUNT; i++)
        visit_lane(batch, &views->lanes[i]);
    submit(batch);
}

static void catch_up(struct jm_save_batch *batch, struct jm_part *part, bool closes)
{
    if (part->closing || part->superseded)
        return;
    if (part->untraced && !part->saved_elsewhere)
        sample(part);
    struct jm_save *save = add_save(batch, part, closes);
    if (save && part->job && (part->unsaved || batch->written))
        add_profile(batch, save, part->unsaved);
}

ssize_t jm_saver_catch_up(struct jm_views *views, struct jm_viewed_job *job, bool own_traces,
                          void (*written)(void *context, struct jm_save_batch *batch),
                          void *context)
{
    struct jm_save_batch *batch = new_batch(views);
    if (!batch)
        return -ENOMEM;
    batch->written = written;
    batch->context = context;
    for (struct jm_part *part = job ? TAILQ_FIRST(&job->parts) : NULL; part;
         part = TAILQ_NEXT(part, sibling))
        catch_up(batch, part, false);
    if (own_traces) {
        catch_up(batch, views->main_trace, false);
        catch_up(batch, views->node_trace, false);
    }
    ssize_t bytes = (ssize_t)batch->bytes;
    int rc = submit(batch);
    return rc < 0 ? rc : bytes;
}

bool jm_saver_flush(struct jm_views *views, int64_t patience_ns)
{
    try_again(views);
    jm_saver_save_ended(views);
    for (size_t i = 0; i < JM_LANE_COUNT; i++) {
        struct jm_part_list *parts = &views->lanes[i].parts;
        struct jm_save_batch *batch;
        while (!TAILQ_EMPTY(parts) && (batch = new_batch(views))) {
            for (struct jm_part *part; !is_full(batch) && (part = TAILQ_FIRST(parts));) {
                jm_part_line_up(part, NULL);
                catch_up(batch, part, true);
            }
            submit(batch);
            if (!jm_queue_drain(views->saves, patience_ns))
                return false;
        }
    }
    return jm_queue_drain(views->saves, patience_ns);
}
