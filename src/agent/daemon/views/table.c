/* The jobs in memory, their parts, and how long they stay. */
#include "agent/daemon/views/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/views/ledgers.h"
#include "base/array.h"
#include "loop/log.h"
#include "store/job_ledger.h"
#include "store/trace_store.h"

/* By `is_exported`. Nothing scrapes an ended job that was only pushed, so fewer of those stay. */
static const struct {
    size_t jobs, series;
} shelf_limits[] = {{100, 10000}, {1000, 200000}};

struct jm_viewed_job *jm_table_find(const struct jm_views *views, const char *job_id)
{
    return jm_map_get(&views->by_id, job_id, strlen(job_id));
}

static void unshelve(struct jm_viewed_job *job)
{
    struct jm_shelf *shelf = job->shelf;
    if (!shelf)
        return;
    TAILQ_REMOVE(&shelf->jobs, job, shelved);
    shelf->job_count--;
    shelf->series_count -= job->shelved_series;
    job->shelf = NULL;
}

struct jm_viewed_job *jm_table_enter(struct jm_views *views, const char *job_id)
{
    struct jm_viewed_job *job = jm_table_find(views, job_id);
    if (job) {
        unshelve(job);
        return job;
    }
    size_t size = strlen(job_id);
    if (!(job = calloc(1, sizeof *job + size + 1)))
        return NULL;
    memcpy(job->id, job_id, size + 1);
    if (jm_map_put(&views->by_id, job->id, size, job) < 0) {
        free(job);
        return NULL;
    }
    job->view =
        (struct jm_job_view){.id = job->id, .owner = JM_NO_OWNER, .start_time = jm_unix_seconds()};
    TAILQ_INIT(&job->parts);
    TAILQ_INSERT_TAIL(&views->jobs, job, member);
    jm_ledgers_note_stale(views, job);
    return job;
}

void jm_table_note_change(struct jm_views *views, struct jm_viewed_job *job)
{
    job->view.version = ++views->version;
    if (!job->changed)
        TAILQ_INSERT_TAIL(&views->changed, job, change);
    job->changed = true;
}

static void tell_of(struct jm_views *views, struct jm_viewed_job *job)
{
    bool has_ended = job->has_news_of_end && job->open_observed_parts == 0;
    TAILQ_REMOVE(&views->changed, job, change);
    job->changed = job->has_news_of_end = false;
    for (size_t i = 0; i < views->feed_count; i++) {
        const struct jm_feed *feed = views->feeds[i];
        if (feed->job_changed)
            feed->job_changed(feed->context, job->id);
        if (feed->job_ended && has_ended)
            feed->job_ended(feed->context, job->id);
    }
}

void jm_table_tell(struct jm_views *views)
{
    /* What a feed changes in turn is told at the next tick. */
    const struct jm_viewed_job *last = TAILQ_LAST(&views->changed, jm_job_list);
    for (bool is_last = !last; !is_last;) {
        struct jm_viewed_job *job = TAILQ_FIRST(&views->changed);
        is_last = job == last;
        tell_of(views, job);
    }
}

void jm_table_shelve(struct jm_views *views, struct jm_viewed_job *job)
{
    if (!TAILQ_EMPTY(&job->parts))
        return;
    unshelve(job);
    job->shelf = &views->shelves[job->is_exported];
    job->idle_time = jm_views_clock();
    job->shelved_series = jm_past_series_count(&job->past) + job->goodput.count;
    TAILQ_INSERT_TAIL(&job->shelf->jobs, job, shelved);
    job->shelf->job_count++;
    job->shelf->series_count += job->shelved_series;
}

static void destroy_job(struct jm_views *views, struct jm_viewed_job *job)
{
    for (struct jm_part *part = TAILQ_FIRST(&job->parts), *next; part; part = next) {
        next = TAILQ_NEXT(part, sibling);
        jm_part_destroy(part);
    }
    unshelve(job);
    jm_ledgers_line_up(job, NULL);
    if (job->changed)
        TAILQ_REMOVE(&views->changed, job, change);
    TAILQ_REMOVE(&views->jobs, job, member);
    jm_map_remove(&views->by_id, job->id, strlen(job->id));
    jm_past_free(&job->past);
    jm_series_set_free(&job->goodput);
    jm_job_ledger_destroy(job->ledger);
    free(job);
}

static bool must_go(const struct jm_views *views, const struct jm_viewed_job *job)
{
    const struct jm_shelf *shelf = job->shelf;
    size_t which = (size_t)(shelf - views->shelves);
    return views->now - job->idle_time >= views->linger_seconds ||
           shelf->job_count > shelf_limits[which].jobs ||
           (shelf->series_count > shelf_limits[which].series && shelf->job_count > 1);
}

/* Those that the ledger thread is at stay for now. */
static struct jm_viewed_job *next_to_go(const struct jm_views *views, const struct jm_shelf *shelf)
{
    struct jm_viewed_job *job = TAILQ_FIRST(&shelf->jobs);
    while (job && job->tasks > 0)
        job = TAILQ_NEXT(job, shelved);
    return job && must_go(views, job) ? job : NULL;
}

static void let_go(struct jm_views *views, struct jm_viewed_job *job)
{
    double idle_seconds = jm_views_clock() - job->idle_time;
    for (size_t i = 0; i < views->feed_count; i++)
        if (views->feeds[i]->job_leaving)
            views->feeds[i]->job_leaving(views->feeds[i]->context, job->id, idle_seconds);
    destroy_job(views, job);
}

void jm_table_evict(struct jm_views *views)
{
    for (size_t i = 0; i < JM_COUNT(views->shelves); i++) {
        for (struct jm_viewed_job *job; (job = next_to_go(views, &views->shelves[i]));) {
            if (job->changed)
                tell_of(views, job);
            else
                let_go(views, job);
        }
    }
}

void jm_table_free(struct jm_views *views)
{
    for (struct jm_viewed_job *job = TAILQ_FIRST(&views->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, member);
        destroy_job(views, job);
    }
    jm_map_free(&views->by_id);
}

const struct jm_job_view *jm_views_job(const struct jm_views *views, const char *job_id)
{
    const struct jm_viewed_job *job = jm_table_find(views, job_id);
    return job ? &job->view : NULL;
}

int jm_views_each_job(const struct jm_views *views,
                      int (*visit)(void *context, const struct jm_job_view *job), void *context)
{
    int rc = 0;
    for (const struct jm_viewed_job *job = TAILQ_FIRST(&views->jobs); job && rc >= 0;
         job = TAILQ_NEXT(job, member))
        rc = visit(context, &job->view);
    return rc < 0 ? rc : 0;
}

void jm_part_line_up(struct jm_part *part, struct jm_part_list *turns)
{
    if (part->turns)
        TAILQ_REMOVE(part->turns, part, turn);
    part->turns = turns;
    if (turns)
        TAILQ_INSERT_TAIL(turns, part, turn);
}

struct jm_part *jm_part_create(struct jm_views *views, const char *name, enum jm_lane_name lane)
{
    size_t size = strlen(name) + 1;
    struct jm_part *part = calloc(1, sizeof *part + size);
    if (!part)
        return NULL;
    memcpy(part->name, name, size);
    part->views = views;
    part->lane = lane;
    part->untraced = part->unsaved = true;
    part->change_time = views->now;
    part->trace_time = part->save_time = -INFINITY;
    jm_part_line_up(part, &views->lanes[lane].parts);
    return part;
}

void jm_part_destroy(struct jm_part *part)
{
    if (!part)
        return;
    jm_part_line_up(part, NULL);
    jm_views_note_untold(part, false);
    if (part->job)
        TAILQ_REMOVE(&part->job->parts, part, sibling);
    jm_trace_writer_close(part->writer, NULL);
    jm_buffer_free(&part->captures);
    free(part);
}

struct jm_part *jm_table_find_part(const struct jm_viewed_job *job, const char *name)
{
    struct jm_part *part = TAILQ_FIRST(&job->parts);
    while (part && (part->superseded || strcmp(part->name, name) != 0))
        part = TAILQ_NEXT(part, sibling);
    return part;
}

int jm_views_open_part(struct jm_views *views, const struct jm_part_spec *spec,
                       struct jm_part **out)
{
    struct jm_part *part =
        jm_part_create(views, spec->part, spec->pushed ? JM_LANE_PUSHED : JM_LANE_OBSERVED);
    struct jm_viewed_job *job = part ? jm_table_enter(views, spec->job_id) : NULL;
    if (!job) {
        jm_part_destroy(part);
        return -ENOMEM;
    }
    struct jm_part *earlier = jm_table_find_part(job, spec->part);
    if (earlier && earlier->ended)
        earlier->superseded = true;
    jm_past_remove(&job->past, spec->part);
    part->job = job;
    part->source = spec->source;
    part->context = spec->context;
    part->spec = *spec;
    part->spec.job_id = job->id;
    part->spec.part = part->name;
    part->saved_elsewhere = spec->saved_elsewhere;
    TAILQ_INSERT_TAIL(&job->parts, part, sibling);
    job->open_parts++;
    job->view.running = true;
    if (spec->owner != JM_NO_OWNER && (job->view.owner == JM_NO_OWNER || job->is_owned_by_post)) {
        job->view.owner = spec->owner;
        job->is_owned_by_post = false;
    }
    if (!spec->pushed) {
        job->open_observed_parts++;
        job->is_exported = true;
        jm_ledgers_note_stale(views, job);
    }
    jm_views_touch_part(part);
    *out = part;
    jm_views_tell_part(part, JM_ON_PART_OPENED);
    return 0;
}

void jm_views_touch_part(struct jm_part *part)
{
    struct jm_views *views = part->views;
    part->untraced = part->unsaved = views->main_trace->untraced = true;
    part->change_time = views->main_trace->change_time = views->now;
    jm_table_note_change(views, part->job);
    jm_views_note_untold(part, !part->ended);
}

void jm_views_save_part_here(struct jm_part *part)
{
    part->saved_elsewhere = part->spec.saved_elsewhere = false;
    jm_part_line_up(part, &part->views->lanes[part->lane].parts);
}

void jm_views_end_part(struct jm_part *part)
{
    struct jm_views *views = part->views;
    struct jm_viewed_job *job = part->job;
    part->ended = true;
    job->view.running = --job->open_parts > 0;
    if (part->lane == JM_LANE_OBSERVED && --job->open_observed_parts == 0)
        job->has_news_of_end = true;
    jm_views_touch_part(part);
    jm_part_line_up(part, &views->ending);
    views->ending_count++;
    jm_views_hurry(views);
    jm_views_tell_part(part, JM_ON_PART_ENDED);
}

void jm_part_release(struct jm_part *part, struct jm_series_set *series)
{
    struct jm_views *views = part->views;
    struct jm_viewed_job *job = part->job;
    bool pushed = part->lane == JM_LANE_PUSHED;
    int rc = part->superseded
                 ? 0
                 : jm_past_add(&job->past, part->name, pushed, jm_unix_seconds(), series);
    /* Until the archive has been read, names tell which of its parts are counted already. */
    if (rc < 0 || (job->view.whole && jm_past_fold(&job->past) < 0))
        jm_log_rarely("no memory for the last values of a job; its report has them");
    void (*released)(void *context) = part->source->released;
    void *context = part->context;
    views->ending_count--;
    jm_views_tell_part(part, JM_ON_PART_RELEASED);
    jm_part_destroy(part);
    if (!pushed)
        jm_ledgers_note_stale(views, job);
    jm_table_shelve(views, job);
    jm_views_tell_saved(views, job->id);
    if (released)
        released(context);
}
