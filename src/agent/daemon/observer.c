/* Feeds the views with all that runs on this node: parts of `jobmeter run`, programs that count
 * without one, and Slurm's jobs. */
#include <errno.h>
#include <stdlib.h>

#include "agent/daemon/gpus.h"
#include "agent/daemon/observer/folders.h"
#include "agent/daemon/observer/followed.h"
#include "agent/daemon/observer/job_gpus.h"
#include "agent/daemon/observer/mirror.h"
#include "agent/daemon/observer/record.h"
#include "agent/daemon/observer/slurm.h"
#include "base/text.h"

#define MAX_ARCHIVE_TASKS 4096
#define MAX_PROCESS_TASKS 1024
/* For listing, and as much again for reading. What does not fit waits for the next tick. */
#define BUDGET_NS (100 * JM_NS_PER_MS)
#define CATCH_UP_NS (2 * JM_NS_PER_SECOND)
/* Each takes a part one stage further. */
#define CATCH_UP_ROUNDS 6
#define MAX_IDLE_SCRATCH_BYTES 65536

static const struct jm_setting settings[] = {
    {.key = "max-user-jobs",
     .kind = JM_SETTING_COUNT,
     .fallback = "1000",
     .min = 1,
     .help = "jobs of one user that are followed at a time"},
    {.key = "max-user-segments",
     .kind = JM_SETTING_COUNT,
     .fallback = "20000",
     .min = 1,
     .help = "segments of one user that are read at a time"},
    {.key = "max-user-series",
     .kind = JM_SETTING_COUNT,
     .fallback = "250000",
     .min = 1,
     .help = "series in one user's running jobs"},
    {.key = "max-user-bytes",
     .kind = JM_SETTING_BYTES,
     .fallback = "256MB",
     .min = 1,
     .help = "size of one user's segments and checkpoints, and of that user's series"},
    {.key = "cgroup-root",
     .kind = JM_SETTING_TEXT,
     .value = "DIR",
     .fallback = "/sys/fs/cgroup",
     .fixed = true,
     .help = "where Slurm's and the kubelet's cgroups are looked for"},
    {.key = "proc-root",
     .kind = JM_SETTING_TEXT,
     .value = "DIR",
     .fallback = "/proc",
     .fixed = true,
     .help = "where the kernel's /proc is"},
    {.key = "shm-root",
     .kind = JM_SETTING_TEXT,
     .value = "DIR",
     .fixed = true,
     .help = "where users' own runtime folders are looked for"},
    {0},
};

static int add_total(void *context, struct jm_series_set *into)
{
    const struct jm_observer *observer = context;
    return jm_views_add_profile(&observer->total, into);
}

static void look(struct jm_observer *observer, int64_t budget_ns)
{
    jm_slurm_look(observer->slurm);
    bool has_seen_all = jm_runtime_folders_list(observer->folders, jm_monotonic_ns() + budget_ns);
    jm_mirrors_attach(observer, has_seen_all);
    jm_followed_update_all(observer, jm_monotonic_ns() + budget_ns);
    jm_followed_advance_all(observer);
}

/* A daemon that was killed had shown more than it had recorded. That is read again before anyone
 * can ask, so that the sum of all jobs does not dip. */
static void catch_up(struct jm_observer *observer)
{
    int64_t deadline_ns = jm_monotonic_ns() + CATCH_UP_NS;
    look(observer, CATCH_UP_NS);
    for (int round = 0; round < CATCH_UP_ROUNDS && jm_followed_any_opening(observer); round++) {
        if (!jm_queue_drain(observer->process_queue, CATCH_UP_NS) ||
            !jm_queue_drain(observer->archive_queue, CATCH_UP_NS) ||
            jm_monotonic_ns() > deadline_ns)
            return;
        jm_followed_advance_all(observer);
    }
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_observer *observer = daemon->observer = calloc(1, sizeof *observer);
    if (!observer)
        return jm_fail(err, -ENOMEM, "no memory for the observer");
    observer->daemon = daemon;
    observer->clock = jm_steady_clock_start();
    observer->feed = (struct jm_feed){.add_total = add_total, .context = observer};
    jm_profile_init(&observer->total);
    jm_accounts_configure(&observer->accounts, daemon->config);
    observer->advance_timer = jm_watch_timer(daemon->loop, jm_followed_advance_all, observer);
    if (!observer->advance_timer ||
        jm_set_text(&observer->proc_root, jm_config_text(daemon->config, "proc-root")) < 0 ||
        jm_queue_create(daemon->loop, "observer", MAX_ARCHIVE_TASKS, &observer->archive_queue) <
            0 ||
        jm_queue_create(daemon->loop, "processes", MAX_PROCESS_TASKS, &observer->process_queue) <
            0 ||
        jm_slurm_watch_open(observer) < 0 || jm_views_add_feed(daemon->views, &observer->feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory for the observer");
    jm_gpus_follow(daemon->gpus, jm_job_gpus_take, observer);
    int rc = jm_runtime_folders_open(observer, err);
    if (rc == 0 && (rc = jm_observer_record_open(observer, err)) == 0)
        catch_up(observer);
    return rc;
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    (void)err;
    jm_accounts_configure(&daemon->observer->accounts, daemon->config);
    return 0;
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    struct jm_observer *observer = daemon->observer;
    look(observer, BUDGET_NS);
    if (observer->part_count == 0 && observer->scratch.capacity > MAX_IDLE_SCRATCH_BYTES)
        jm_buffer_free(&observer->scratch);
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    const struct jm_observer *observer = daemon->observer;
    jm_accounts_describe(&observer->accounts, into);
    jm_describe(into, "jobmeter_daemon_observed_parts", "Parts of jobs that are being followed",
                (double)observer->part_count);
    jm_describe(into, "jobmeter_daemon_damaged_files_total",
                "Damaged files met in the runtime folders", observer->damaged_files);
    jm_describe(into, "jobmeter_daemon_diverted_parts_total",
                "Parts whose job id was another user's", observer->diverted_parts);
}

static void flush(struct jm_daemon *daemon)
{
    jm_observer_record_flush(daemon->observer->record);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_observer *observer = daemon->observer;
    if (!observer)
        return true;
    if (!jm_queue_destroy(observer->process_queue) || !jm_queue_destroy(observer->archive_queue))
        return false;
    jm_gpus_follow(daemon->gpus, NULL, NULL);
    jm_followed_free_all(observer);
    jm_mirrors_free(observer);
    jm_slurm_watch_destroy(observer->slurm);
    jm_runtime_folders_destroy(observer->folders);
    jm_observer_record_destroy(observer->record);
    jm_watch_destroy(observer->advance_timer);
    jm_accounts_free(&observer->accounts);
    jm_map_free(&observer->claims);
    jm_map_free(&observer->loose_segments);
    jm_profile_free(&observer->total);
    jm_buffer_free(&observer->scratch);
    free(observer->proc_root);
    free(observer);
    daemon->observer = NULL;
    return true;
}

const struct jm_service jm_service_observer = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .describe = describe,
    .flush = flush,
    .stop = stop,
};
