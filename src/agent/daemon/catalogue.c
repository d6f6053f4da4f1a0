#include "agent/daemon/catalogue.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "agent/daemon/catalogue/errand.h"
#include "agent/daemon/catalogue/retention.h"
#include "agent/daemon/views.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "loop/log.h"

#define TASKS_MAX 256
#define SAVED_JOBS_MAX 1024
#define LIST_PATIENCE_NS (20 * JM_NS_PER_SECOND)

/* Retention rests for this many times as long as it worked, within bounds. */
#define BUSY_REST_FACTOR 50
#define IDLE_REST_FACTOR 2000
#define REST_MAX_NS (600 * JM_NS_PER_SECOND)

struct jm_catalogue {
    struct jm_daemon *daemon;
    struct jm_feed feed;
    struct jm_queue *queue, *errands;
    bool on_errand; /* One is out, or may be coming back with a task. */
    bool stopping;
    struct jm_job_index *index; /* Only for the queue's tasks. */
    struct jm_job_news saved;   /* Since the last task was made. */
    struct jm_retention limits;
    bool retaining;
    bool grown; /* A job was saved since retention last looked. */
    int64_t retained_ns, retention_cost_ns;
    double removed_jobs, archive_bytes;
};

struct task {
    struct jm_catalogue *catalogue;
    struct jm_job_news news;
    int code;
    struct jm_error err;
    struct jm_retention retention;
    int64_t cost_ns;

    bool takes_errand;
    struct jm_errand *errand;

    jm_listing *listing;
    struct jm_job_filter filter;
    char *texts[6]; /* The filter's. */
    struct json_object *page;
    jm_listed *done; /* NULL once it has been called. */
    void *context;
    struct jm_watch *deadline;
};

static void clear_news(struct jm_job_news *news)
{
    for (size_t i = 0; i < news->count; i++)
        free(news->jobs[i].id);
    free(news->jobs);
    *news = (struct jm_job_news){0};
}

static int add_news(struct jm_job_news *news, const char *id, struct jm_known_job job)
{
    struct jm_known_job *added = JM_ARRAY_PUSH(news->jobs, news->count);
    if (added && jm_set_text(&job.id, id) == 0) {
        *added = job;
        return 0;
    }
    news->count -= added != NULL;
    return -ENOMEM;
}

static void on_job_saved(void *context, const char *job_id)
{
    struct jm_catalogue *catalogue = context;
    struct jm_job_news *saved = &catalogue->saved;
    catalogue->grown = true;
    if (!saved->rescan && (saved->count == SAVED_JOBS_MAX ||
                           add_news(saved, job_id, (struct jm_known_job){.saved = true}) < 0)) {
        clear_news(saved);
        saved->rescan = true;
    }
}

static int note_running(void *context, const struct jm_job_view *job)
{
    struct jm_known_job known = {.running = true, .start_time = job->start_time};
    return job->running ? add_news(context, job->id, known) : 0;
}

static void destroy_task(struct task *task)
{
    clear_news(&task->news);
    for (size_t i = 0; i < JM_COUNT(task->texts); i++)
        free(task->texts[i]);
    json_object_put(task->page);
    jm_errand_destroy(task->errand);
    jm_watch_destroy(task->deadline);
    free(task);
}

/* Takes the task over. */
static int submit(struct task *task, jm_callback *work, jm_callback *done)
{
    struct jm_catalogue *catalogue = task->catalogue;
    bool rescan = task->news.rescan;
    task->news = catalogue->saved;
    task->news.rescan |= rescan;
    int rc = jm_views_each_job(catalogue->daemon->views, note_running, &task->news);
    if (rc >= 0)
        rc = jm_queue_submit(catalogue->queue, work, done, task);
    catalogue->saved = (struct jm_job_news){.rescan = rc < 0};
    if (rc < 0)
        destroy_task(task);
    return rc;
}

static void send_errand(struct task *task);

static void hand_in_errand(void *context)
{
    struct task *task = context;
    struct jm_job_index *index = task->catalogue->index;
    task->code = jm_errand_hand_in(index, task->errand, &task->err);
    jm_errand_destroy(task->errand);
    task->errand = task->code == 0 ? jm_errand_take(index) : NULL;
}

static void on_handed_in(void *context)
{
    send_errand(context);
}

static void run_errand(void *context)
{
    jm_errand_run(((struct task *)context)->errand);
}

static void end_errands(struct task *task)
{
    task->catalogue->on_errand = false;
    destroy_task(task);
}

static void on_errand_run(void *context)
{
    struct task *task = context;
    if (task->catalogue->stopping ||
        jm_queue_submit(task->catalogue->queue, hand_in_errand, on_handed_in, task) < 0)
        end_errands(task);
}

/* Takes the task over. Errands follow one another until none is due, and only a request starts
 * them again: a daemon that nobody asks does none. */
static void send_errand(struct task *task)
{
    struct jm_catalogue *catalogue = task->catalogue;
    if (!task->errand || catalogue->stopping ||
        jm_queue_submit(catalogue->errands, run_errand, on_errand_run, task) < 0)
        end_errands(task);
}

static void list_jobs(void *context)
{
    struct task *task = context;
    struct jm_job_index *index = task->catalogue->index;
    if ((task->code = jm_job_index_update(index, &task->news, &task->err)) == 0)
        task->code = task->listing(index, &task->filter, &task->page, &task->err);
    if (task->code == 0 && task->takes_errand)
        task->errand = jm_errand_take(index);
}

static void on_listed(void *context)
{
    struct task *task = context;
    jm_timer_set(task->deadline, -1);
    if (task->done) {
        task->done(task->context, task->code, task->page, task->err.message);
        task->page = NULL;
    }
    if (task->takes_errand)
        send_errand(task);
    else
        destroy_task(task);
}

static void on_list_late(void *context)
{
    struct task *task = context;
    task->done(task->context, -ETIMEDOUT, NULL,
               "the archive is still being read, or does not answer; try again");
    task->done = NULL;
}

int jm_catalogue_list(struct jm_catalogue *catalogue, jm_listing *listing,
                      const struct jm_job_filter *filter, jm_listed *done, void *context)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return -ENOMEM;
    *task = (struct task){.catalogue = catalogue,
                          .takes_errand = !catalogue->on_errand,
                          .listing = listing,
                          .filter = *filter,
                          .done = done,
                          .context = context};
    const char **texts[JM_COUNT(task->texts)] = {&task->filter.search,  &task->filter.exact_command,
                                                 &task->filter.command, &task->filter.user,
                                                 &task->filter.state,   &task->filter.after};
    task->deadline = jm_watch_timer(catalogue->daemon->loop, on_list_late, task);
    bool made = task->deadline;
    for (size_t i = 0; i < JM_COUNT(texts) && made; i++) {
        made = jm_set_text(&task->texts[i], *texts[i]) == 0;
        *texts[i] = task->texts[i];
    }
    if (!made) {
        destroy_task(task);
        return -ENOMEM;
    }
    jm_timer_set(task->deadline, LIST_PATIENCE_NS);
    int rc = submit(task, list_jobs, on_listed);
    catalogue->on_errand |= rc == 0;
    return rc;
}

static void retain(void *context)
{
    struct task *task = context;
    struct jm_catalogue *catalogue = task->catalogue;
    int64_t start_ns = jm_monotonic_ns();
    task->code = jm_job_index_update(catalogue->index, &task->news, &task->err);
    if (task->code == 0)
        task->code = jm_retention_apply(&task->retention, catalogue->index,
                                        catalogue->daemon->state_dir, &task->news, &task->err);
    task->cost_ns = jm_monotonic_ns() - start_ns;
}

static void on_retained(void *context)
{
    struct task *task = context;
    struct jm_catalogue *catalogue = task->catalogue;
    if (task->code < 0)
        jm_log_rarely("retention: %s", task->err.message);
    catalogue->retaining = false;
    catalogue->retained_ns = jm_monotonic_ns();
    catalogue->retention_cost_ns = task->cost_ns;
    catalogue->removed_jobs += (double)task->retention.removed;
    catalogue->archive_bytes = task->retention.archive_bytes;
    catalogue->saved.rescan |= task->retention.removed > 0;
    destroy_task(task);
}

static bool is_retention_due(const struct jm_catalogue *catalogue)
{
    const struct jm_retention *limits = &catalogue->limits;
    if (catalogue->retaining || (isnan(limits->max_age_seconds) && isnan(limits->max_bytes)))
        return false;
    double cost_ns = (double)catalogue->retention_cost_ns;
    double idle_ns = fmin(IDLE_REST_FACTOR * cost_ns, limits->max_age_seconds * 1e9 / 4);
    double rest_ns = fmax(BUSY_REST_FACTOR * cost_ns, catalogue->grown ? 0 : idle_ns);
    return (double)(jm_monotonic_ns() - catalogue->retained_ns) >= fmin(rest_ns, REST_MAX_NS);
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    struct jm_catalogue *catalogue = daemon->catalogue;
    struct task *task = is_retention_due(catalogue) ? malloc(sizeof *task) : NULL;
    if (!task)
        return;
    *task =
        (struct task){.catalogue = catalogue, .news.rescan = true, .retention = catalogue->limits};
    catalogue->grown = false;
    catalogue->retaining = submit(task, retain, on_retained) == 0;
}

static double limit_of(const struct jm_daemon *daemon, const char *key)
{
    double limit = jm_config_number(daemon->config, key);
    return limit > 0 ? limit : NAN;
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    (void)err;
    daemon->catalogue->limits = (struct jm_retention){
        .max_age_seconds = limit_of(daemon, "retention-age"),
        .max_bytes = limit_of(daemon, "retention-size"),
        .archive_bytes = NAN,
    };
    daemon->catalogue->retention_cost_ns = 0;
    return 0;
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_catalogue *catalogue = daemon->catalogue = malloc(sizeof *catalogue);
    if (!catalogue)
        return -ENOMEM;
    *catalogue = (struct jm_catalogue){
        .daemon = daemon,
        .feed = {.job_saved = on_job_saved, .context = catalogue},
        .saved.rescan = true,
        .archive_bytes = NAN,
    };
    int rc = jm_job_index_create(daemon->state_dir, daemon->node_dir, &catalogue->index);
    if (rc < 0 ||
        (rc = jm_queue_create(daemon->loop, "catalogue", TASKS_MAX, &catalogue->queue)) < 0 ||
        (rc = jm_queue_create(daemon->loop, "verdicts", 1, &catalogue->errands)) < 0 ||
        (rc = jm_views_add_feed(daemon->views, &catalogue->feed)) < 0)
        return rc;
    return reload(daemon, err);
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    jm_describe(into, "jobmeter_daemon_archive_bytes",
                "Disk space of the archive's jobs, when retention last looked.",
                daemon->catalogue->archive_bytes);
    jm_describe(into, "jobmeter_daemon_retention_removed_jobs_total",
                "Jobs removed from the archive for their age or its size.",
                daemon->catalogue->removed_jobs);
}

static bool may_stop(struct jm_daemon *daemon)
{
    daemon->catalogue->stopping = true;
    return true;
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_catalogue *catalogue = daemon->catalogue;
    if (!catalogue)
        return true;
    if (!jm_queue_destroy(catalogue->errands) || !jm_queue_destroy(catalogue->queue))
        return false;
    jm_job_index_destroy(catalogue->index);
    clear_news(&catalogue->saved);
    free(catalogue);
    return true;
}

static const struct jm_setting settings[] = {
    {"retention-age", JM_SETTING_DURATION, .help = "remove jobs this long after their end"},
    {"retention-size", JM_SETTING_BYTES, .help = "remove the oldest finished jobs past this size"},
    {0},
};

const struct jm_service jm_service_catalogue = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .describe = describe,
    .may_stop = may_stop,
    .stop = stop,
};
