/* The views as a service: settings, feeds, and what is done at each tick. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/views/ledgers.h"
#include "agent/daemon/views/saver.h"
#include "base/array.h"
#include "base/text.h"
#include "job/identity.h"

#define MAX_APPENDS 4096
#define STOP_PATIENCE_NS (5 * JM_NS_PER_SECOND)
/* Gathers the ends and new jobs of a burst into one batch. */
#define HURRY_NS (10 * JM_NS_PER_MS)
#define OWN_TRACE_PART "0000000000000000.daemon"

static int check_labels(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789, ";
    if (value->text[0] && !value->text[strspn(value->text, allowed)])
        return 0;
    return jm_fail(err, -EINVAL, "\"%.100s\" is not a label's name", value->text);
}

static const struct jm_setting settings[] = {
    {.key = "job-linger",
     .kind = JM_SETTING_DURATION,
     .fallback = "2m",
     .help = "keep an ended job in /metrics for this long"},
    {.key = "drop-labels",
     .kind = JM_SETTING_LIST,
     .value = "LABEL",
     .help = "merge series over this label, such as rank or pid",
     .check = check_labels},
    {0},
};

static int configure(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_views *views = daemon->views;
    const struct jm_yaml *list = jm_config_tree(daemon->config, "drop-labels");
    struct jm_buffer labels = {0};
    for (size_t i = 0; i < list->count; i++)
        jm_buffer_printf(&labels, "%s%s,", i == 0 ? "," : "", list->items[i].text);
    for (size_t i = 0; i < labels.size; i++)
        if (labels.data[i] == ' ')
            labels.data[i] = ',';
    int rc = labels.failed ? -ENOMEM : jm_set_text(&views->dropped_labels, labels.data);
    jm_buffer_free(&labels);
    if (rc < 0)
        return jm_fail(err, rc, "no memory");
    views->linger_seconds = jm_config_number(daemon->config, "job-linger");
    for (struct jm_viewed_job *job = TAILQ_FIRST(&views->jobs); job; job = TAILQ_NEXT(job, member))
        jm_table_note_change(views, job);
    return 0;
}

void jm_views_tell_part(struct jm_part *part, enum jm_part_event event)
{
    const struct jm_views *views = part->views;
    for (size_t i = 0; i < views->feed_count; i++)
        if (views->feeds[i]->part_event)
            views->feeds[i]->part_event(views->feeds[i]->context, event, &part->spec);
}

void jm_views_note_untold(struct jm_part *part, bool untold)
{
    if (untold && !part->untold)
        TAILQ_INSERT_TAIL(&part->views->untold, part, news);
    else if (!untold && part->untold)
        TAILQ_REMOVE(&part->views->untold, part, news);
    part->untold = untold;
}

void jm_views_tell_parts(struct jm_views *views)
{
    for (struct jm_part *part; (part = TAILQ_FIRST(&views->untold));) {
        jm_views_note_untold(part, false);
        jm_views_tell_part(part, JM_ON_PART_CHANGED);
    }
}

void jm_views_tell_resumed(struct jm_views *views, const char *job_id, const char *part,
                           const struct jm_series_set *counted)
{
    for (size_t i = 0; i < views->feed_count; i++)
        if (views->feeds[i]->part_resumed)
            views->feeds[i]->part_resumed(views->feeds[i]->context, job_id, part, counted);
}

static void introduce_parts(const struct jm_viewed_job *job, const struct jm_feed *feed)
{
    for (struct jm_part *part = TAILQ_FIRST(&job->parts); part; part = TAILQ_NEXT(part, sibling)) {
        feed->part_event(feed->context, JM_ON_PART_OPENED, &part->spec);
        if (part->ended)
            feed->part_event(feed->context, JM_ON_PART_ENDED, &part->spec);
        jm_views_note_untold(part, !part->ended);
    }
}

int jm_views_add_feed(struct jm_views *views, const struct jm_feed *feed)
{
    const struct jm_feed **added = JM_ARRAY_PUSH(views->feeds, views->feed_count);
    if (!added)
        return -ENOMEM;
    *added = feed;
    for (const struct jm_viewed_job *job = TAILQ_FIRST(&views->jobs); job && feed->part_event;
         job = TAILQ_NEXT(job, member))
        introduce_parts(job, feed);
    return 0;
}

void jm_views_tell_saved(struct jm_views *views, const char *job_id)
{
    for (size_t i = 0; i < views->feed_count; i++)
        if (views->feeds[i]->job_saved)
            views->feeds[i]->job_saved(views->feeds[i]->context, job_id);
}

void jm_views_become_root(struct jm_views *views)
{
    views->is_root = true;
}

void jm_views_hurry(struct jm_views *views)
{
    if (!views->is_hurried)
        jm_timer_set(views->soon, HURRY_NS);
    views->is_hurried = true;
}

static void on_hurry(void *context)
{
    struct jm_views *views = context;
    views->is_hurried = false;
    jm_saver_save_ended(views);
    jm_table_evict(views);
    jm_ledgers_refresh(views);
}

static void init_lists(struct jm_views *views)
{
    struct jm_job_list *jobs[] = {
        &views->jobs,     &views->changed,         &views->unread,
        &views->followed, &views->shelves[0].jobs, &views->shelves[1].jobs};
    for (size_t i = 0; i < JM_COUNT(jobs); i++)
        TAILQ_INIT(jobs[i]);
    for (size_t i = 0; i < JM_LANE_COUNT; i++)
        TAILQ_INIT(&views->lanes[i].parts);
    TAILQ_INIT(&views->untold);
    TAILQ_INIT(&views->ending);
    TAILQ_INIT(&views->refused);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_views *views = daemon->views = calloc(1, sizeof *views);
    if (!views)
        return jm_fail(err, -ENOMEM, "no memory");
    views->daemon = daemon;
    views->now = jm_views_clock();
    init_lists(views);
    if (jm_node_name(&views->host, environ) < 0 ||
        !(views->soon = jm_watch_timer(daemon->loop, on_hurry, views)) ||
        !(views->main_trace = jm_part_create(views, OWN_TRACE_PART, JM_LANE_MAIN)) ||
        !(views->node_trace = jm_part_create(views, OWN_TRACE_PART, JM_LANE_NODE)) ||
        jm_queue_create(daemon->loop, "archive", (size_t)2 * JM_MAX_READS, &views->saves) < 0 ||
        jm_queue_create(daemon->loop, "ledgers", MAX_APPENDS, &views->ledgers) < 0 ||
        jm_queue_create(daemon->loop, "reads", (size_t)2 * JM_MAX_READS, &views->reads) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    return configure(daemon, err);
}

static void tick(struct jm_daemon *daemon, double unix_time)
{
    (void)unix_time;
    struct jm_views *views = daemon->views;
    double now = jm_views_clock(), elapsed_seconds = now - views->now;
    views->now = now;
    jm_table_tell(views);
    jm_table_evict(views);
    jm_saver_tick(views, elapsed_seconds);
    jm_budget_earn(&views->ledger_budget, elapsed_seconds);
    jm_ledgers_refresh(views);
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    const struct jm_views *views = daemon->views;
    size_t lingering = views->shelves[0].job_count + views->shelves[1].job_count;
    const char *help = "Jobs in memory";
    jm_describe(into, "jobmeter_daemon_jobs{state=\"live\"}", help,
                (double)(views->by_id.count - lingering));
    jm_describe(into, "jobmeter_daemon_jobs{state=\"lingering\"}", help, (double)lingering);
    jm_describe(into, "jobmeter_daemon_unsaved_ends", "Ended parts that the archive lacks",
                (double)views->ending_count);
    jm_describe(into, "jobmeter_daemon_profile_saves_total", "Profiles written to the archive",
                (double)views->save_count);
    jm_describe(into, "jobmeter_daemon_archive_failures_total",
                "Profiles and traces that could not be written", (double)views->save_failures);
}

static void flush(struct jm_daemon *daemon)
{
    struct jm_views *views = daemon->views;
    /* Events come before the ends that wait for them. */
    jm_queue_drain(views->ledgers, STOP_PATIENCE_NS);
    jm_saver_flush(views, STOP_PATIENCE_NS);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_views *views = daemon->views;
    if (!views)
        return true;
    struct jm_queue *queues[] = {views->saves, views->ledgers, views->reads};
    for (size_t i = 0; i < JM_COUNT(queues); i++)
        if (!jm_queue_destroy(queues[i]))
            return false;
    jm_table_free(views);
    jm_part_destroy(views->main_trace);
    jm_part_destroy(views->node_trace);
    jm_watch_destroy(views->soon);
    free(views->feeds);
    free(views->host);
    free(views->dropped_labels);
    free(views);
    daemon->views = NULL;
    return true;
}

const struct jm_service jm_service_views = {
    .settings = settings,
    .start = start,
    .reload = configure,
    .tick = tick,
    .describe = describe,
    .flush = flush,
    .stop = stop,
};
