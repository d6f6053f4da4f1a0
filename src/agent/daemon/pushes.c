#include "agent/daemon/pushes.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/pushed_parts.h"
#include "agent/daemon/views.h"
#include "base/clock.h"
#include "store/journal.h"

/* Of the gateway's records. */
#define RECORDS_VERSION 1

enum result {
    ACCEPTED,
    INVALID,
    FORBIDDEN,
    OVER_LIMIT,
    NOT_STORED,
    RESULT_COUNT,
};

struct jm_pushes {
    struct jm_daemon *daemon;
    struct jm_gateway *gateway;
    struct jm_journal *journal;
    struct jm_pushed_parts *parts;
    struct jm_feed feed;
    double expiry_seconds, linger_seconds; /* NAN or 0 is never. */
    uint64_t results[RESULT_COUNT];
    uint64_t expired_groups;
};

static const struct jm_setting settings[] = {
    {"max-series-per-job", JM_SETTING_COUNT, .fallback = "2000000", .min = 1,
     .help = "refuse pushes that give one job more series"},
    {"max-series", JM_SETTING_COUNT, .fallback = "10000000", .min = 1,
     .help = "refuse pushes that make more series in all"},
    {"max-push-memory", JM_SETTING_BYTES, .fallback = "2GB", .min = 1,
     .help = "refuse pushes once their groups take this much memory"},
    {"group-expiry", JM_SETTING_DURATION, .help = "delete a group not pushed for this long"},
    {"group-linger", JM_SETTING_DURATION,
     .help = "delete a job's groups this long after its processes end"},
    {"enable-admin-api", JM_SETTING_SWITCH, .help = "allow PUT /api/v1/admin/wipe"},
    {"enable-lifecycle", JM_SETTING_SWITCH, .help = "allow POST /-/quit"},
    {0},
};

int jm_pushes_status(int code)
{
    switch (code) {
    case -EBADMSG:
        return 400;
    case -EPERM:
        return 403;
    case -E2BIG:
        return 413;
    case -EDQUOT:
        return 429;
    case -ENOSPC:
        return 507;
    default:
        return 503;
    }
}

static enum result result_of(int code)
{
    if (code == -E2BIG || code == -EDQUOT)
        return OVER_LIMIT;
    return code == 0 ? ACCEPTED : code == -EBADMSG ? INVALID : NOT_STORED;
}

int jm_pushes_apply(struct jm_pushes *pushes, const struct jm_push *push, struct jm_error *err)
{
    int rc = jm_gateway_push(pushes->gateway, push, err);
    pushes->results[result_of(rc)]++;
    return rc;
}

int jm_pushes_admit(struct jm_pushes *pushes, struct jm_request *request, const char *job_id,
                    enum jm_archive_word word, struct jm_error *err)
{
    const struct jm_job_view *job = jm_views_job(pushes->daemon->views, job_id);
    uid_t user;
    bool has_owner = job && job->owner != JM_NO_OWNER;
    if ((job && job->running && !has_owner) || !jm_request_local_user(request, &user) ||
        !jm_user_is_confined(user) || (has_owner ? user == job->owner : word == JM_ARCHIVE_ALLOWS))
        return 0;
    if (!has_owner && word == JM_ARCHIVE_UNASKED)
        return -EINPROGRESS;
    pushes->results[FORBIDDEN]++;
    if (!has_owner)
        return jm_fail(err, -EPERM, "this job belongs to another user");
    return jm_fail(err, -EPERM, "this job belongs to user %u, and you are user %u",
                   (unsigned)job->owner, (unsigned)user);
}

void jm_pushes_pace(struct jm_pushes *pushes, jm_callback *call, void *context)
{
    jm_pushed_parts_pace(pushes->parts, call, context);
}

int jm_pushes_wipe(struct jm_pushes *pushes, struct jm_error *err)
{
    int rc = jm_gateway_expire(pushes->gateway, NULL, INFINITY);
    return rc < 0 ? jm_fail(err, rc, "cannot store the deletion: %s", strerror(-rc)) : 0;
}

bool jm_pushes_all_in_views(const struct jm_pushes *pushes)
{
    return jm_pushed_parts_all_in_views(pushes->parts);
}

struct jm_gateway *jm_pushes_gateway(struct jm_pushes *pushes)
{
    return pushes->gateway;
}

static int log_record(void *context, const void *record, size_t size, struct jm_error *err)
{
    return jm_journal_append(((struct jm_pushes *)context)->journal, record, size, err);
}

static void job_changed(void *context, struct jm_pushed_job *job)
{
    jm_pushed_parts_changed(((struct jm_pushes *)context)->parts, job);
}

static void job_ended(void *context, struct jm_pushed_job *job)
{
    jm_pushed_parts_ended(((struct jm_pushes *)context)->parts, job);
}

static void job_forgotten(void *context, struct jm_pushed_job *job)
{
    (void)context;
    jm_pushed_parts_forgotten(job);
}

static int replay(void *gateway, const void *record, size_t size)
{
    return jm_gateway_replay(gateway, record, size);
}

static int snapshot(void *gateway, jm_journal_writer *write, void *context)
{
    return jm_gateway_snapshot(gateway, write, context);
}

static int add_total(void *context, struct jm_series_set *into)
{
    return jm_gateway_add_total(((struct jm_pushes *)context)->gateway, into);
}

static void processes_ended(void *context, const char *job_id)
{
    struct jm_pushes *pushes = context;
    jm_pushed_parts_linger(pushes->parts, job_id, jm_unix_seconds());
}

static size_t size_setting(const struct jm_daemon *daemon, const char *key)
{
    return (size_t)fmin(jm_config_number(daemon->config, key), (double)(SIZE_MAX / 2));
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    (void)err;
    struct jm_pushes *pushes = daemon->pushes;
    struct jm_gateway_limits limits = {
        .series_per_job = size_setting(daemon, "max-series-per-job"),
        .series = size_setting(daemon, "max-series"),
        .bytes = size_setting(daemon, "max-push-memory"),
    };
    jm_gateway_set_limits(pushes->gateway, limits);
    pushes->expiry_seconds = jm_config_number(daemon->config, "group-expiry");
    pushes->linger_seconds = jm_config_number(daemon->config, "group-linger");
    return 0;
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_pushes *pushes = daemon->pushes = calloc(1, sizeof *pushes);
    struct jm_gateway_hooks hooks = {
        .log = log_record,
        .changed = job_changed,
        .ended = job_ended,
        .forgotten = job_forgotten,
        .context = pushes,
    };
    if (!pushes || !(pushes->parts = jm_pushed_parts_create(daemon)) ||
        jm_gateway_create(hooks, &pushes->gateway) < 0)
        return jm_fail(err, -ENOMEM, "no memory for the push gateway");
    pushes->daemon = daemon;
    struct jm_journal_spec spec = {
        .folder = daemon->node_dir,
        .name = "pushes",
        .sync_queue = "push-sync",
        .fold_queue = "push-fold",
        .version = RECORDS_VERSION,
        .replay = replay,
        .snapshot = snapshot,
        .context = pushes->gateway,
    };
    int rc = jm_journal_open(daemon->loop, &spec, &pushes->journal, err);
    if (rc < 0)
        return rc;
    pushes->feed =
        (struct jm_feed){.add_total = add_total, .job_ended = processes_ended, .context = pushes};
    if (jm_views_add_feed(daemon->views, &pushes->feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory for the push gateway");
    jm_pushed_parts_start(pushes->parts, pushes->gateway);
    return reload(daemon, err);
}

static void tick(struct jm_daemon *daemon, double now)
{
    struct jm_pushes *pushes = daemon->pushes;
    jm_pushed_parts_tick(pushes->parts);
    if (pushes->linger_seconds > 0)
        pushes->expired_groups +=
            jm_pushed_parts_expire(pushes->parts, now - pushes->linger_seconds);
    if (pushes->expiry_seconds > 0) {
        int count = jm_gateway_expire(pushes->gateway, NULL, now - pushes->expiry_seconds);
        pushes->expired_groups += count > 0 ? (uint64_t)count : 0;
    }
}

static void describe_journal(struct jm_journal_state journal, struct jm_series_set *into)
{
    jm_describe(into, "jobmeter_daemon_push_journal_bytes{file=\"log\"}",
                "Size of the push journal", (double)journal.log_bytes);
    jm_describe(into, "jobmeter_daemon_push_journal_bytes{file=\"snapshot\"}",
                "Size of the push journal", (double)journal.snapshot_bytes);
    jm_describe(into, "jobmeter_daemon_push_journal_syncs_total", "Syncs of the push journal",
                (double)journal.syncs);
    jm_describe(into, "jobmeter_daemon_push_journal_folds_total",
                "Snapshots that replaced the push journal's log", (double)journal.folds);
    jm_describe(into, "jobmeter_daemon_push_journal_failures_total",
                "Writes, syncs and folds that failed or stuck", (double)journal.failures);
    jm_describe(into, "jobmeter_daemon_push_journal_damaged_files",
                "Files found damaged or missing at the start", (double)journal.damaged_files);
    jm_describe(into, "jobmeter_daemon_push_journal_refusing",
                "1 while the disk does not take pushes", journal.refusing);
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    static const char *const names[RESULT_COUNT] = {"accepted", "invalid", "forbidden",
                                                    "over_limit", "not_stored"};
    const struct jm_pushes *pushes = daemon->pushes;
    for (int result = 0; result < RESULT_COUNT; result++) {
        char key[64];
        snprintf(key, sizeof key, "jobmeter_daemon_pushes_total{result=\"%s\"}", names[result]);
        jm_describe(into, key, "Pushes and deletions", (double)pushes->results[result]);
    }
    struct jm_gateway_size size = jm_gateway_size(pushes->gateway);
    jm_describe(into, "jobmeter_daemon_pushed_jobs", "Pushed jobs in memory", (double)size.jobs);
    jm_describe(into, "jobmeter_daemon_pushed_jobs_unsaved",
                "Pushed jobs that have ended and wait for the archive",
                (double)jm_pushed_parts_unsaved(pushes->parts));
    jm_describe(into, "jobmeter_daemon_pushed_groups", "Pushed groups", (double)size.groups);
    jm_describe(into, "jobmeter_daemon_pushed_groups_expired_total", "Groups that expired",
                (double)pushes->expired_groups);
    jm_describe(into, "jobmeter_daemon_pushed_series", "What counts against max-series",
                (double)size.series);
    jm_describe(into, "jobmeter_daemon_pushed_bytes", "What counts against max-push-memory",
                (double)size.bytes);
    describe_journal(jm_journal_state(pushes->journal), into);
}

static void flush(struct jm_daemon *daemon)
{
    jm_pushed_parts_stop_pacing(daemon->pushes->parts);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_pushes *pushes = daemon->pushes;
    if (!pushes)
        return true;
    if (!jm_journal_close(pushes->journal))
        return false;
    jm_pushed_parts_destroy(pushes->parts);
    jm_gateway_destroy(pushes->gateway);
    free(pushes);
    return true;
}

const struct jm_service jm_service_pushes = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .describe = describe,
    .flush = flush,
    .stop = stop,
};
