#include "agent/daemon/findings.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "agent/daemon/views.h"
#include "base/clock.h"

#define SERIES "jobmeter_finding_lost_seconds"
#define HELP "Wall time that the job would have saved without this cause"

#define REFRESH_SECONDS 2.0
/* A job that stands still, or whose node is lost, has new findings though nothing changes. */
#define QUIET_REFRESH_SECONDS 6.0
/* Longer than any scrape interval. */
#define WANTED_SECONDS 600.0
/* Of a core, and the most that is spent at once. */
#define COST_SHARE 0.01
#define COST_BURST_SECONDS 0.25

/* Its times are of the monotonic clock. */
struct entry {
    TAILQ_ENTRY(entry) link;
    struct jm_series_set series;
    double wanted_time, read_time;
    uint64_t version; /* Of the job's view, when it was read. */
    bool running;     /* By its report. */
    char id[];
};

struct jm_live_findings {
    struct jm_daemon *daemon;
    TAILQ_HEAD(, entry) entries; /* The longest unread first. */
    struct jm_map by_id;
    double credit_seconds, credit_time;
    bool is_stopping;

    /* The one reading that is under way. Its results are the worker's until it is done. */
    struct entry *reading;
    struct jm_series_set found;
    bool was_read, is_running;
    double cost_seconds;
};

static double clock_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void add_label(struct jm_buffer *key, const char *name, const char *value)
{
    if (!value)
        return;
    jm_buffer_printf(key, "%s%s=\"", key->size > strlen(SERIES "{") ? "," : "", name);
    jm_add_label_value(key, value);
    jm_buffer_add_char(key, '"');
}

static void add_finding(struct jm_series_set *set, struct json_object *finding, double now)
{
    struct json_object *rank = jm_json_get(finding, "rank");
    struct jm_buffer key = {0};
    jm_buffer_add(&key, SERIES "{");
    add_label(&key, "cause", jm_json_text(finding, "cause"));
    add_label(&key, "gpu", jm_json_text(finding, "gpu"));
    add_label(&key, "host", jm_json_text(finding, "host"));
    add_label(&key, "process", jm_json_text(jm_json_get(finding, "process"), "name"));
    add_label(&key, "rank", rank ? json_object_get_string(rank) : NULL);
    add_label(&key, "scope", jm_json_text(finding, "scope"));
    jm_buffer_add_char(&key, '}');
    struct jm_series *series = key.failed ? NULL : jm_series_get(set, JM_GAUGE, key.data, HELP);
    /* Two processes may have one name. A finding with no price is there all the same. */
    if (series)
        jm_gauge_observe(&series->gauge,
                         fmax(jm_json_number(finding, "lost_seconds"), 0) +
                             (series->gauge.count > 0 ? series->gauge.last : 0),
                         now + series->gauge.count);
    jm_buffer_free(&key);
}

static void work(void *context, const struct jm_job_reading *reading)
{
    struct jm_live_findings *live = context;
    struct json_object *report = NULL;
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID), now = jm_unix_seconds();
    struct jm_report_source source = *reading->report;
    source.skips_traces = true;
    live->was_read = jm_report_build(&source, JM_REPORT_BRIEF, now, &report, NULL) == 0;
    struct json_object *findings = jm_json_get(report, "findings");
    for (size_t i = 0; i < jm_json_length(findings); i++)
        add_finding(&live->found, jm_json_at(findings, i), now);
    live->is_running =
        strcmp(jm_json_text_or(jm_json_get(report, "job"), "state", ""), "running") == 0;
    json_object_put(report);
    live->cost_seconds = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void remove_entry(struct jm_live_findings *live, struct entry *entry)
{
    jm_map_remove(&live->by_id, entry->id, strlen(entry->id));
    TAILQ_REMOVE(&live->entries, entry, link);
    jm_series_set_free(&entry->series);
    free(entry);
}

static bool is_due(const struct entry *entry, const struct jm_job_view *job, double now)
{
    if (job->version != entry->version)
        return now - entry->read_time >= REFRESH_SECONDS;
    return entry->running && now - entry->read_time >= QUIET_REFRESH_SECONDS;
}

static void on_done(void *context);

static void read_next(struct jm_live_findings *live)
{
    double now = clock_seconds(CLOCK_MONOTONIC);
    live->credit_seconds =
        fmin(live->credit_seconds + COST_SHARE * (now - live->credit_time), COST_BURST_SECONDS);
    live->credit_time = now;
    for (struct entry *entry = TAILQ_FIRST(&live->entries), *next;
         entry && !live->reading && live->credit_seconds > 0; entry = next) {
        const struct jm_job_view *job = jm_views_job(live->daemon->views, entry->id);
        next = TAILQ_NEXT(entry, link);
        if (!job || now - entry->wanted_time > WANTED_SECONDS) {
            remove_entry(live, entry);
        } else if (is_due(entry, job, now)) {
            entry->version = job->version;
            entry->read_time = now;
            live->reading = entry;
            struct jm_archive_task task = {entry->id, work, NULL, on_done, live};
            if (jm_views_read(live->daemon->views, &task) < 0) {
                live->reading = NULL;
                entry->version = 0;
                return;
            }
        }
    }
}

static void on_done(void *context)
{
    struct jm_live_findings *live = context;
    struct entry *entry = live->reading;
    if (live->was_read) {
        jm_series_set_free(&entry->series);
        entry->series = live->found;
        entry->running = live->is_running;
        live->found = (struct jm_series_set){0};
    }
    TAILQ_REMOVE(&live->entries, entry, link);
    TAILQ_INSERT_TAIL(&live->entries, entry, link);
    live->reading = NULL;
    live->credit_seconds -= live->cost_seconds;
    if (!live->is_stopping)
        read_next(live);
}

static struct entry *add_entry(struct jm_live_findings *live, const char *id)
{
    size_t length = strlen(id);
    struct entry *entry = calloc(1, sizeof *entry + length + 1);
    if (!entry)
        return NULL;
    memcpy(entry->id, id, length + 1);
    entry->read_time = -INFINITY;
    entry->running = true;
    if (jm_map_put(&live->by_id, entry->id, length, entry) < 0) {
        free(entry);
        return NULL;
    }
    TAILQ_INSERT_HEAD(&live->entries, entry, link);
    return entry;
}

int jm_live_findings_add(struct jm_live_findings *live, const char *job_id,
                         struct jm_series_set *into)
{
    struct entry *entry = jm_map_get(&live->by_id, job_id, strlen(job_id));
    if (!entry && !(entry = add_entry(live, job_id)))
        return -ENOMEM;
    entry->wanted_time = clock_seconds(CLOCK_MONOTONIC);
    return jm_series_set_merge(into, &entry->series);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_live_findings *live = daemon->live_findings = calloc(1, sizeof *live);
    if (!live)
        return jm_fail(err, -ENOMEM, "no memory");
    live->daemon = daemon;
    live->credit_seconds = COST_BURST_SECONDS;
    live->credit_time = clock_seconds(CLOCK_MONOTONIC);
    TAILQ_INIT(&live->entries);
    return 0;
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    if (!daemon->live_findings->is_stopping)
        read_next(daemon->live_findings);
}

static bool may_stop(struct jm_daemon *daemon)
{
    daemon->live_findings->is_stopping = true;
    return true;
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_live_findings *live = daemon->live_findings;
    if (!live)
        return true;
    for (struct entry *entry = TAILQ_FIRST(&live->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        remove_entry(live, entry);
    }
    jm_map_free(&live->by_id);
    jm_series_set_free(&live->found);
    free(live);
    return true;
}

const struct jm_service jm_service_live_findings = {
    .start = start,
    .tick = tick,
    .may_stop = may_stop,
    .stop = stop,
};
