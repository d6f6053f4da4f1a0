#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/alerts/service.h"
#include "base/array.h"
#include "base/clock.h"

#define SWEEP_NS JM_NS_PER_SECOND
#define READER_PATIENCE_NS (2 * JM_NS_PER_SECOND)

static int check_url(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    struct jm_buffer url = {0};
    int rc = jm_url_complete(value->text, "/", &url, err);
    jm_buffer_free(&url);
    return rc;
}

static const struct jm_setting settings[] = {
    {"alerts", JM_SETTING_TREE, .help = "alert rules", .check = jm_alerts_check_rules},
    {"disable-alert", JM_SETTING_LIST, "NAME", .help = "a built-in alert to leave out, or all"},
    {"alertmanager", JM_SETTING_LIST, "URL", NULL, "send problems to this Alertmanager",
     .check = check_url},
    {"alertmanager-resend", JM_SETTING_DURATION, NULL, "1m", "how often to send open ones again",
     .min = 0.1, .max = 3600},
    {"webhook", JM_SETTING_TEXT, "URL", NULL, "post each problem's opening and closing here",
     .check = check_url},
    {"problem-history", JM_SETTING_COUNT, NULL, "1000", "how many closed problems to keep",
     .min = 1, .max = 100000},
    {0},
};

const struct jm_alert_engine *jm_alerts_engine(const struct jm_alerts *alerts)
{
    return alerts->engine;
}

const struct jm_problems *jm_alerts_problems(const struct jm_alerts *alerts)
{
    return &alerts->problems;
}

struct jm_problems *jm_alerts_problems_to_change(struct jm_alerts *alerts)
{
    return &alerts->problems;
}

void jm_alerts_when_saved(struct jm_alerts *alerts, jm_alerts_done *done, void *context)
{
    jm_alert_saver_wait(alerts->saver, READER_PATIENCE_NS, done, context);
}

static void on_job_changed(void *context, const char *job)
{
    struct jm_alerts *alerts = context;
    if (jm_alert_engine_rule_count(alerts->engine) == 0)
        return;
    /* One that has ended still changes, as when its archive is read, but raises nothing anew. */
    if (jm_alerts_job_is_running(alerts, job))
        jm_alert_engine_touch(alerts->engine, job);
    else
        jm_alert_engine_end(alerts->engine, job);
}

static void on_job_ended(void *context, const char *job)
{
    struct jm_alerts *alerts = context;
    /* It may have come and gone between two ticks. */
    jm_alert_engine_touch(alerts->engine, job);
    on_job_changed(alerts, job);
}

static void close_receivers(struct jm_alerts *alerts)
{
    while (alerts->alertmanager_count > 0)
        jm_alertmanager_destroy(alerts->alertmanagers[--alerts->alertmanager_count]);
    jm_webhook_point(&alerts->webhook, NULL, NULL, NULL);
}

static int open_receivers(struct jm_alerts *alerts, struct jm_error *err)
{
    struct jm_daemon *daemon = alerts->daemon;
    const struct jm_yaml *urls = jm_config_tree(daemon->config, "alertmanager");
    struct jm_alertmanager_spec spec = {
        .loop = daemon->loop,
        .client = daemon->client,
        .resend_seconds = jm_config_number(daemon->config, "alertmanager-resend"),
        .problems = &alerts->problems,
        .counts = &alerts->alertmanager_counts,
    };
    jm_error_set(err, "no memory for the receivers of problems");
    int rc = 0;
    for (size_t i = 0; i < urls->count && rc == 0; i++) {
        spec.url = urls->items[i].text;
        struct jm_alertmanager **sink =
            JM_ARRAY_PUSH(alerts->alertmanagers, alerts->alertmanager_count);
        rc = sink ? jm_alertmanager_create(&spec, sink, err) : -ENOMEM;
    }
    const char *given = jm_config_text(daemon->config, "webhook");
    struct jm_buffer url = {0};
    if (rc == 0 && given && (rc = jm_url_complete(given, "/", &url, err)) == 0)
        rc = jm_webhook_point(&alerts->webhook, daemon->loop, daemon->client, jm_buffer_text(&url));
    jm_buffer_free(&url);
    if (rc < 0)
        close_receivers(alerts);
    return rc;
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_alerts *alerts = daemon->alerts;
    alerts->history = (size_t)jm_config_number(daemon->config, "problem-history");
    close_receivers(alerts);
    int rc = open_receivers(alerts, err);
    return rc < 0 ? rc : jm_alerts_take_rules(alerts, err);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_alerts *alerts = daemon->alerts = calloc(1, sizeof *alerts);
    if (!alerts)
        return jm_fail(err, -ENOMEM, "no memory for alerts");
    alerts->daemon = daemon;
    alerts->start_ns = jm_monotonic_ns();
    alerts->webhook.problems = &alerts->problems;
    alerts->webhook.counts = &alerts->webhook_counts;
    alerts->feed = (struct jm_feed){
        .job_changed = on_job_changed, .job_ended = on_job_ended, .context = alerts};
    struct jm_alert_views views = {jm_alerts_read, alerts};
    int rc = jm_alert_engine_create(daemon->name, &alerts->problems, views, &alerts->engine);
    if (rc < 0 || (rc = jm_alert_saver_create(alerts, &alerts->saver)) < 0 ||
        (rc = jm_views_add_feed(daemon->views, &alerts->feed)) < 0)
        return jm_fail(err, rc, "cannot start alerts: %s", strerror(-rc));
    jm_alert_saver_load(alerts->saver);
    return reload(daemon, err);
}

static void release_held(void *context, int code, const char *why)
{
    (void)code, (void)why; /* A failing disk is no reason to keep quiet. */
    struct jm_alerts *alerts = context;
    alerts->webhook.ready_event = alerts->held_event;
    jm_webhook_poll(&alerts->webhook);
}

/* Events are saved first, or after a crash another might be sent under the same number. */
static void poll_webhook(struct jm_alerts *alerts)
{
    if (alerts->webhook.courier && alerts->held_event == alerts->webhook.ready_event &&
        alerts->held_event < alerts->problems.last_event) {
        alerts->held_event = alerts->problems.last_event;
        jm_alerts_when_saved(alerts, release_held, alerts);
    }
    jm_webhook_poll(&alerts->webhook);
}

static void tick(struct jm_daemon *daemon, double now)
{
    struct jm_alerts *alerts = daemon->alerts;
    alerts->tick_time = now;
    /* No notice comes of a job that ended while the daemon was down. */
    bool sweep =
        jm_alert_engine_rule_count(alerts->engine) > 0 && jm_monotonic_ns() >= alerts->sweep_ns;
    if (sweep) {
        alerts->sweep_ns = jm_monotonic_ns() + SWEEP_NS;
        jm_alert_engine_end_where(alerts->engine, jm_alerts_job_is_gone, alerts);
    }
    jm_alert_engine_tick(alerts->engine, now);
    if (sweep)
        jm_alerts_drop_ended_alarms(alerts);
    for (size_t i = 0; i < alerts->alertmanager_count; i++)
        jm_alertmanager_poll(alerts->alertmanagers[i]);
    jm_problems_trim(&alerts->problems, alerts->history);
    poll_webhook(alerts);
    jm_alert_saver_poll(alerts->saver);
}

static void describe_receiver(struct jm_series_set *into, const char *receiver,
                              struct jm_delivery_counts counts)
{
    char key[128];
    snprintf(key, sizeof key, "jobmeter_daemon_notification_failures_total{receiver=\"%s\"}",
             receiver);
    jm_describe(into, key, "Posts of problems that failed", (double)counts.failures);
    snprintf(key, sizeof key, "jobmeter_daemon_notifications_dropped_total{receiver=\"%s\"}",
             receiver);
    jm_describe(into, key, "Openings and closings of problems that were given up",
                (double)counts.dropped);
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    const struct jm_alerts *alerts = daemon->alerts;
    jm_describe(into, "jobmeter_daemon_alert_rules", "Alert rules",
                (double)jm_alert_engine_rule_count(alerts->engine));
    jm_describe(into, "jobmeter_daemon_open_problems", "Problems that are open",
                (double)alerts->problems.open_count);
    jm_describe(into, "jobmeter_daemon_alert_samples_refused_total",
                "Samples that a limit on series or open problems kept from counting",
                (double)jm_alert_engine_refused(alerts->engine));
    jm_describe(into, "jobmeter_daemon_alert_save_failures_total",
                "Times that rules and problems could not be saved",
                (double)jm_alert_saver_failures(alerts->saver));
    if (alerts->alertmanager_count > 0)
        describe_receiver(into, "alertmanager", alerts->alertmanager_counts);
    if (alerts->webhook.courier)
        describe_receiver(into, "webhook", alerts->webhook_counts);
}

static void flush(struct jm_daemon *daemon)
{
    jm_alert_saver_flush(daemon->alerts->saver);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_alerts *alerts = daemon->alerts;
    if (!alerts)
        return true;
    close_receivers(alerts);
    free(alerts->alertmanagers);
    jm_alert_saver_destroy(alerts->saver);
    jm_alert_engine_destroy(alerts->engine);
    jm_problems_free(&alerts->problems);
    for (size_t i = 0; i < JM_COUNT(alerts->snapshots); i++)
        jm_series_set_free(&alerts->snapshots[i].series);
    free(alerts);
    daemon->alerts = NULL;
    return true;
}

const struct jm_service jm_service_alerts = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .describe = describe,
    .flush = flush,
    .stop = stop,
};
