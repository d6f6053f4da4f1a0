#include "sinks/compat/monitor.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/live_ledger.h"

#define MIN_INTERVAL_SECONDS 0.01
#define MAX_WAIT_SECONDS 1e9
#define STACK_BYTES ((size_t)2 << 20)

struct uploader {
    struct jm_schedule schedule;
    bool repeats;
    int64_t due_ns;
    uint64_t last_uploads_asked, last_uploads_done;
};

struct jm_monitor {
    pid_t pid;
    /* Only the thread uses these. */
    struct jm_live_ledger *ledger;
    struct jm_tensorboard *board; /* Either may be NULL. */
    struct jm_gcp_upload *gcp;
    double ideal_step_seconds;
    bool slices;

    pthread_mutex_t mutex; /* Guards all below, and is never held over I/O. */
    pthread_cond_t changed;
    struct uploader uploaders[JM_UPLOADER_COUNT];
    bool has_thread;
    bool is_abandoned; /* The thread is left to release it. */
    struct jm_error trouble;
};

static int64_t ns_after(double seconds)
{
    return jm_monotonic_ns() + (int64_t)(fmin(fmax(seconds, 0), MAX_WAIT_SECONDS) * 1e9);
}

static void wait_until(struct jm_monitor *monitor, int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / JM_NS_PER_SECOND, deadline_ns % JM_NS_PER_SECOND};
    pthread_cond_timedwait(&monitor->changed, &monitor->mutex, &deadline);
}

static void release(struct jm_monitor *monitor)
{
    jm_live_ledger_destroy(monitor->ledger);
    jm_tensorboard_destroy(monitor->board);
    jm_gcp_upload_destroy(monitor->gcp);
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->mutex);
    free(monitor);
}

static void note_trouble(void *context, const char *place, const char *why)
{
    struct jm_monitor *monitor = context;
    pthread_mutex_lock(&monitor->mutex);
    if (!monitor->trouble.message[0])
        jm_error_set(&monitor->trouble, "%s: %s", place, why);
    pthread_mutex_unlock(&monitor->mutex);
}

static int write_scalars(struct jm_monitor *monitor, enum jm_uploader kind,
                         const struct jm_schedule *schedule, struct jm_ledger_query query,
                         struct jm_error *err)
{
    struct jm_ledger *ledger = jm_live_ledger_get(monitor->ledger);
    struct jm_goodput goodput;
    int rc = jm_ledger_summarize(ledger, query, &goodput, err);
    if (rc < 0)
        return rc;
    double now = jm_unix_seconds();
    if (kind == JM_UPLOAD_GOODPUT)
        return jm_tensorboard_write_goodput(monitor->board, &goodput, NAN, now, err);
    if (kind == JM_UPLOAD_STEP_DEVIATION)
        return jm_tensorboard_write_deviations(monitor->board, ledger, &goodput, now, err);
    for (size_t i = 0; rc == 0 && i < schedule->window_count; i++) {
        query.window_seconds = schedule->window_seconds[i];
        if ((rc = jm_ledger_summarize(ledger, query, &goodput, err)) == 0)
            rc = jm_tensorboard_write_goodput(monitor->board, &goodput, query.window_seconds, now,
                                              err);
    }
    return rc;
}

static void send_to_google(struct jm_monitor *monitor, enum jm_uploader kind,
                           const struct jm_schedule *schedule, double now, bool last)
{
    static const unsigned parts[] = {
        [JM_UPLOAD_GOODPUT] = 1U << JM_GCP_TOTALS | 1U << JM_GCP_DEVIATION,
        [JM_UPLOAD_STEP_DEVIATION] = 1U << JM_GCP_DEVIATION,
        [JM_UPLOAD_ROLLING_WINDOWS] = 1U << JM_GCP_WINDOWS,
    };
    struct jm_goodput_export what = {
        .now = now,
        .facts = {.shown_phases = UINT32_MAX, .has_durations = true, .shows_downtime = true},
        .window_seconds = schedule->window_seconds,
        .window_count = schedule->window_count,
        .ideal_step_seconds = monitor->ideal_step_seconds,
        .slices = monitor->slices,
    };
    struct jm_error err;
    if (jm_gcp_upload_send(monitor->gcp, jm_live_ledger_get(monitor->ledger), what, parts[kind],
                           last, &err) < 0)
        note_trouble(monitor, "an upload to Google Cloud Monitoring failed", err.message);
}

static int upload(struct jm_monitor *monitor, enum jm_uploader kind,
                  const struct jm_schedule *schedule, bool last, struct jm_error *err)
{
    struct jm_ledger_query query = JM_WHOLE_JOB;
    query.ideal_step_seconds = monitor->ideal_step_seconds;
    int rc = jm_live_ledger_refresh(monitor->ledger, note_trouble, monitor, &query.now, err);
    if (rc < 0)
        return rc;
    if (monitor->board)
        rc = write_scalars(monitor, kind, schedule, query, err);
    if (monitor->gcp && rc != -ENODATA)
        send_to_google(monitor, kind, schedule, query.now, last);
    return rc;
}

static bool owes_last_upload(const struct uploader *uploader)
{
    return uploader->last_uploads_done < uploader->last_uploads_asked;
}

/* Called with the mutex, which it lets go of meanwhile. */
static void serve(struct jm_monitor *monitor, struct uploader *uploader)
{
    struct uploader asked = *uploader;
    pthread_mutex_unlock(&monitor->mutex);
    struct jm_error err;
    int rc = upload(monitor, (enum jm_uploader)(uploader - monitor->uploaders), &asked.schedule,
                    owes_last_upload(&asked), &err);
    /* A job may start its monitor before it records anything. */
    if (rc < 0 && (rc != -ENODATA || owes_last_upload(&asked)))
        note_trouble(monitor, "an upload failed", err.message);
    pthread_mutex_lock(&monitor->mutex);
    uploader->last_uploads_done = asked.last_uploads_asked;
    uploader->due_ns = ns_after(uploader->schedule.interval_seconds);
    pthread_cond_broadcast(&monitor->changed);
}

static struct uploader *most_urgent(struct jm_monitor *monitor)
{
    struct uploader *first = NULL;
    for (size_t i = 0; i < JM_UPLOADER_COUNT; i++) {
        struct uploader *uploader = &monitor->uploaders[i];
        if (owes_last_upload(uploader))
            return uploader;
        if (uploader->repeats && (!first || uploader->due_ns < first->due_ns))
            first = uploader;
    }
    return first;
}

static void *work(void *argument)
{
    struct jm_monitor *monitor = argument;
    pthread_setname_np(pthread_self(), "jobmeter");
    pthread_mutex_lock(&monitor->mutex);
    for (struct uploader *next; (next = most_urgent(monitor));) {
        if (owes_last_upload(next) || next->due_ns <= jm_monotonic_ns())
            serve(monitor, next);
        else
            wait_until(monitor, next->due_ns);
    }
    monitor->has_thread = false;
    bool is_abandoned = monitor->is_abandoned;
    pthread_mutex_unlock(&monitor->mutex);
    if (is_abandoned)
        release(monitor);
    return NULL;
}

/* Called with the mutex. */
static int wake(struct jm_monitor *monitor, struct jm_error *err)
{
    pthread_cond_broadcast(&monitor->changed);
    if (monitor->has_thread)
        return 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int code = pthread_create(&thread, &attributes, work, monitor);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    monitor->has_thread = code == 0;
    errno = code;
    return code ? jm_fail_errno(err, "cannot start a thread") : 0;
}

/* A fork's child has no thread, and the mutex may have been held when it was made. */
static bool lock(struct jm_monitor *monitor)
{
    return monitor && monitor->pid == getpid() && pthread_mutex_lock(&monitor->mutex) == 0;
}

int jm_monitor_create(const struct jm_monitor_options *options, struct jm_monitor **out,
                      struct jm_error *err)
{
    struct jm_monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor)
        return jm_fail(err, -ENOMEM, "no memory for a monitor");
    monitor->pid = getpid();
    monitor->ideal_step_seconds = options->ideal_step_seconds;
    monitor->slices = options->scalars.slices;
    pthread_mutex_init(&monitor->mutex, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    int rc = jm_live_ledger_create(options->job_name, &monitor->ledger, err);
    if (rc == 0 && ((options->logdir && jm_tensorboard_create(options->logdir, options->scalars,
                                                              &monitor->board) < 0) ||
                    (options->gcp &&
                     jm_gcp_upload_create(options->job_name, options->gcp, &monitor->gcp) < 0)))
        rc = jm_fail(err, -ENOMEM, "no memory for a monitor");
    if (rc < 0)
        release(monitor);
    else
        *out = monitor;
    return rc;
}

void jm_monitor_destroy(struct jm_monitor *monitor)
{
    if (!lock(monitor))
        return;
    for (size_t i = 0; i < JM_UPLOADER_COUNT; i++)
        monitor->uploaders[i].repeats = false;
    bool has_thread = monitor->is_abandoned = monitor->has_thread;
    pthread_cond_broadcast(&monitor->changed);
    pthread_mutex_unlock(&monitor->mutex);
    if (!has_thread)
        release(monitor);
}

int jm_monitor_start(struct jm_monitor *monitor, enum jm_uploader uploader,
                     const struct jm_schedule *schedule, struct jm_error *err)
{
    if (!lock(monitor))
        return 0;
    int rc = wake(monitor, err);
    if (rc == 0) {
        struct uploader *started = &monitor->uploaders[uploader];
        started->schedule = *schedule;
        started->schedule.interval_seconds = fmax(schedule->interval_seconds, MIN_INTERVAL_SECONDS);
        started->due_ns = ns_after(started->schedule.interval_seconds);
        started->repeats = true;
    }
    pthread_mutex_unlock(&monitor->mutex);
    return rc;
}

int jm_monitor_stop(struct jm_monitor *monitor, enum jm_uploader uploader, bool upload_once_more,
                    struct jm_error *err)
{
    if (!lock(monitor))
        return 0;
    monitor->uploaders[uploader].repeats = false;
    int rc = upload_once_more || monitor->has_thread ? wake(monitor, err) : 0;
    if (rc == 0 && upload_once_more)
        monitor->uploaders[uploader].last_uploads_asked++;
    pthread_mutex_unlock(&monitor->mutex);
    return rc;
}

static bool is_settled(struct jm_monitor *monitor)
{
    struct uploader *next = most_urgent(monitor);
    return !next || !owes_last_upload(next);
}

bool jm_monitor_wait(struct jm_monitor *monitor, double seconds)
{
    int64_t deadline_ns = ns_after(seconds);
    if (!lock(monitor))
        return true;
    while (!is_settled(monitor) && jm_monotonic_ns() < deadline_ns)
        wait_until(monitor, deadline_ns);
    bool settled = is_settled(monitor);
    pthread_mutex_unlock(&monitor->mutex);
    return settled;
}

bool jm_monitor_take_trouble(struct jm_monitor *monitor, struct jm_error *out)
{
    if (!lock(monitor))
        return false;
    *out = monitor->trouble;
    monitor->trouble.message[0] = '\0';
    pthread_mutex_unlock(&monitor->mutex);
    return out->message[0] != '\0';
}
