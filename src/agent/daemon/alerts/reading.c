#include <errno.h>
#include <math.h>

#include "agent/daemon/alerts/service.h"
#include "agent/daemon/compat/proxy.h"
#include "agent/daemon/gpus.h"
#include "analysis/compat/proxy_names.h"
#include "base/clock.h"

/* After a restart, the other services get this long, and a few ticks, to find a job again. */
#define GRACE_SECONDS 10.0
#define GRACE_TICKS 3
#define SNAPSHOT_SECONDS 1.0

bool jm_alerts_job_is_running(const struct jm_alerts *alerts, const char *job)
{
    const struct jm_job_view *view = jm_views_job(alerts->daemon->views, job);
    return view && view->running;
}

bool jm_alerts_job_is_gone(void *context, const char *job)
{
    const struct jm_alerts *alerts = context;
    return !jm_views_job(alerts->daemon->views, job) &&
           (double)(jm_monotonic_ns() - alerts->start_ns) / JM_NS_PER_SECOND >
               GRACE_SECONDS + GRACE_TICKS * alerts->daemon->period_seconds;
}

static int read_view(struct jm_alerts *alerts, enum jm_alert_scope scope, const char *job,
                     struct jm_series_set *into)
{
    struct jm_views *views = alerts->daemon->views;
    return scope == JM_ALERT_JOB    ? jm_views_add_job(views, job, JM_SHARE_ALL, into)
           : scope == JM_ALERT_MAIN ? jm_views_add_main(views, into)
                                    : jm_views_add_node(views, into);
}

/* The proxy's `main` has the figures of the node too. */
static int read_proxy_view(struct jm_alerts *alerts, enum jm_alert_scope scope, const char *job,
                           struct jm_series_set *into)
{
    int rc = read_view(alerts, scope, job, into);
    return rc == 0 && scope == JM_ALERT_MAIN ? jm_proxy_add_node_sources(alerts->daemon, into) : rc;
}

/* Some of the proxy's figures of a node are rates, which need the node as it was before. */
static void add_earlier(struct jm_alerts *alerts, struct jm_proxy_view *view)
{
    struct jm_node_snapshot *older = &alerts->snapshots[0], *newer = &alerts->snapshots[1];
    if (fabs(alerts->tick_time - newer->time) >= SNAPSHOT_SECONDS) {
        jm_series_set_free(&older->series);
        *older = *newer;
        *newer = (struct jm_node_snapshot){.time = alerts->tick_time};
        if (jm_series_set_merge(&newer->series, view->series) < 0)
            jm_series_set_free(&newer->series);
    }
    if (older->series.count > 0 && alerts->tick_time > older->time) {
        view->earlier = &older->series;
        view->seconds = alerts->tick_time - older->time;
    }
}

int jm_alerts_read_alarms(struct jm_alerts *alerts, enum jm_alert_scope scope, const char *job,
                          struct jm_series_set *into)
{
    struct jm_series_set native = {0};
    struct jm_proxy_view view = {.series = &native, .is_node = scope != JM_ALERT_JOB};
    int rc = read_proxy_view(alerts, scope, job, &native);
    if (rc == 0 && view.is_node)
        add_earlier(alerts, &view);
    for (size_t i = 0; rc == 0 && i < jm_alert_engine_rule_count(alerts->engine); i++) {
        const struct jm_rule *rule = jm_alert_engine_rule(alerts->engine, i);
        bool wanted = rule->alarm && jm_rule_covers(rule, scope, job);
        double value = wanted ? jm_proxy_value(&view, rule->series) : NAN;
        if (isnan(value))
            continue;
        struct jm_series *series = jm_series_get(into, JM_GAUGE, rule->series, NULL);
        if (series)
            jm_gauge_observe(&series->gauge, value, alerts->tick_time);
        else
            rc = -ENOMEM;
    }
    jm_series_set_free(&native);
    return rc;
}

int jm_alerts_read(void *context, const struct jm_rule *rule, const char *job,
                   struct jm_series_set *into)
{
    struct jm_alerts *alerts = context;
    const struct jm_job_view *view = job ? jm_views_job(alerts->daemon->views, job) : NULL;
    /* Its totals are too low until its earlier parts are in, and would then leap. */
    if (view && view->running && !view->whole)
        return -EAGAIN;
    if (rule->origin == JM_RULE_BUILT_IN && rule->scope == JM_ALERT_NODE)
        return jm_gpus_add_alerting(alerts->daemon->gpus, into);
    return rule->alarm ? jm_alerts_read_alarms(alerts, rule->scope, job, into)
                       : read_view(alerts, rule->scope, job, into);
}

bool jm_alerts_has_metric(struct jm_alerts *alerts, const struct jm_rule *alarm)
{
    struct jm_series_set native = {0}, listed = {0};
    struct jm_proxy_view view = {.series = &native, .is_node = alarm->scope != JM_ALERT_JOB};
    bool found = read_proxy_view(alerts, alarm->scope, alarm->job, &native) == 0 &&
                 (!isnan(jm_proxy_value(&view, alarm->series)) ||
                  (jm_proxy_list(&view, &listed) == 0 &&
                   (jm_series_find(&listed, JM_COUNTER, alarm->series) ||
                    jm_series_find(&listed, JM_GAUGE, alarm->series))));
    jm_series_set_free(&native);
    jm_series_set_free(&listed);
    return found;
}
