/* The Metric Proxy's alarms: rules of one sample, on a metric under its name there. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "agent/daemon/alerts.h"
#include "agent/daemon/compat/proxy.h"
#include "analysis/compat/proxy_names.h"
#include "api/compat/proxy_reply.h"
#include "segment/compat/proxy_key.h"

struct listing {
    struct jm_daemon *daemon;
    bool active_only;
    struct json_object *reply;
};

static enum jm_alert_scope scope_of(const struct jm_daemon *daemon, const char *target)
{
    if (jm_proxy_is_node(daemon, target))
        return JM_ALERT_NODE;
    return strcmp(target, JM_MAIN_VIEW) == 0 ? JM_ALERT_MAIN : JM_ALERT_JOB;
}

static bool is_alarm_on(const struct jm_rule *rule, enum jm_alert_scope scope, const char *target)
{
    return rule->alarm && jm_rule_covers(rule, scope, scope == JM_ALERT_JOB ? target : NULL);
}

static void put_alarm(struct json_object *list, const struct jm_rule *rule, double value)
{
    static const char *const operators[] = {
        [JM_ABOVE] = "More", [JM_BELOW] = "Less", [JM_EQUALS] = "Equal"};
    struct json_object *alarm = jm_json_put_object(list, NULL);
    jm_json_put_text(alarm, "name", rule->name);
    jm_json_put_text(alarm, "metric", rule->series);
    jm_json_put_number(jm_json_put_object(alarm, "operator"), operators[rule->comparison],
                       rule->threshold);
    /* The member is always there, as in the proxy. */
    if (alarm)
        json_object_object_add(alarm, "current", NULL);
    jm_json_put_number(alarm, "current", value);
    jm_json_put(alarm, "active", json_object_new_boolean(jm_rule_is_breached(rule, value)));
    struct jm_buffer pretty = {0};
    jm_buffer_printf(&pretty, "%s : %s", rule->name, rule->condition);
    jm_json_put_text(alarm, "pretty", jm_buffer_text(&pretty));
    jm_buffer_free(&pretty);
}

/* Values are read now, since a client may ask right after it has set one. */
static void put_target(const struct listing *listing, const char *target, enum jm_alert_scope scope)
{
    struct jm_alerts *alerts = listing->daemon->alerts;
    const struct jm_alert_engine *engine = jm_alerts_engine(alerts);
    if (jm_json_get(listing->reply, target))
        return;
    struct json_object *list = jm_json_put_array(listing->reply, target);
    struct jm_series_set values = {0};
    bool is_read = false;
    for (size_t i = 0; i < jm_alert_engine_rule_count(engine); i++) {
        const struct jm_rule *rule = jm_alert_engine_rule(engine, i);
        if (!is_alarm_on(rule, scope, target))
            continue;
        if (!is_read)
            jm_alerts_read_alarms(alerts, scope, scope == JM_ALERT_JOB ? target : NULL, &values);
        is_read = true;
        const struct jm_series *series = jm_series_find(&values, JM_GAUGE, rule->series);
        double value = series ? series->gauge.last : NAN;
        if (!listing->active_only || jm_rule_is_breached(rule, value))
            put_alarm(list, rule, value);
    }
    jm_series_set_free(&values);
}

static int put_job(void *listing, const struct jm_job_view *job)
{
    if (job->running)
        put_target(listing, job->id, JM_ALERT_JOB);
    return 0;
}

static void list(struct jm_request *request, bool active_only)
{
    struct jm_daemon *daemon = request->context;
    struct listing listing = {daemon, active_only, json_object_new_object()};
    char node[sizeof JM_PROXY_NODE_PREFIX + sizeof daemon->name];
    stpcpy(stpcpy(node, JM_PROXY_NODE_PREFIX), daemon->name);
    put_target(&listing, JM_MAIN_VIEW, JM_ALERT_MAIN);
    put_target(&listing, node, JM_ALERT_NODE);
    jm_views_each_job(daemon->views, put_job, &listing);
    /* After a restart, an alarm is there before its job has been found again. */
    const struct jm_alert_engine *engine = jm_alerts_engine(daemon->alerts);
    for (size_t i = 0; i < jm_alert_engine_rule_count(engine); i++) {
        const struct jm_rule *rule = jm_alert_engine_rule(engine, i);
        if (rule->alarm && rule->job && !jm_views_job(daemon->views, rule->job))
            put_target(&listing, rule->job, JM_ALERT_JOB);
    }
    jm_reply_json(request, 200, listing.reply);
}

static void handle_active(struct jm_request *request)
{
    list(request, true);
}

static void handle_list(struct jm_request *request)
{
    list(request, false);
}

static void finish(struct jm_request *request, int code, const char *text)
{
    if (code == 0)
        jm_proxy_acknowledge(request, text);
    else
        jm_proxy_refuse(request,
                        code == -EDQUOT                     ? 429
                        : code == -EEXIST || code == -EPERM ? 400
                                                            : 503,
                        text);
}

static void on_added(void *request, int code, const char *why)
{
    finish(request, code, code < 0 ? why : "alarm registered");
}

static void on_removed(void *request, int code, const char *why)
{
    finish(request, code, code < 0 ? why : "alarm deleted");
}

struct alarm {
    const char *name, *target, *metric, *operation, *value;
};

static int make_rule(struct jm_daemon *daemon, const struct alarm *alarm, const char *metric,
                     struct jm_rule **out, struct jm_error *err)
{
    enum jm_comparison comparison = JM_ABOVE;
    while (strcmp(alarm->operation, jm_comparison_sign(comparison)) != 0)
        if (comparison++ == JM_EQUALS)
            return jm_fail(err, -EINVAL, "the operation is =, < or >, not %.40s", alarm->operation);
    enum jm_alert_scope scope = scope_of(daemon, alarm->target);
    const struct jm_job_view *job = jm_views_job(daemon->views, alarm->target);
    if (scope == JM_ALERT_JOB && !(job && job->running))
        return jm_fail(err, -EINVAL, "no job %.200s is running", alarm->target);
    struct json_object *value = json_object_new_object();
    jm_json_put_text(value, "name", alarm->name);
    jm_json_put_text(value, "series", metric);
    jm_json_put_text(value, "alarm", "true");
    jm_json_put_text(value, "scope", jm_alert_scope_name(scope));
    jm_json_put_text(value, "job", scope == JM_ALERT_JOB ? alarm->target : NULL);
    jm_json_put_text(value, jm_comparison_key(comparison), alarm->value);
    int rc = jm_rule_parse(value, JM_RULE_API, out, NULL, err);
    json_object_put(value);
    if (rc == 0 && !jm_alerts_has_metric(daemon->alerts, *out)) {
        jm_rule_destroy(*out);
        return jm_fail(err, -ENOENT, "%.200s has no metric %.200s", alarm->target, alarm->metric);
    }
    return rc;
}

static void add(struct jm_request *request, struct json_object *body)
{
    struct jm_daemon *daemon = request->context;
    struct alarm alarm;
    if (!(alarm.name = jm_proxy_required(request, body, "name")) ||
        !(alarm.target = jm_proxy_required(request, body, "target")) ||
        !(alarm.metric = jm_proxy_required(request, body, "metric")) ||
        !(alarm.operation = jm_proxy_required(request, body, "operation")) ||
        !(alarm.value = jm_proxy_required(request, body, "value")))
        return;
    struct jm_rule *rule = NULL;
    struct jm_error err;
    char key[JM_SERIES_NAME_SIZE];
    int rc = make_rule(daemon, &alarm, alarm.metric, &rule, &err);
    /* The client may spell it as it did on declaring it. */
    if (rc == -ENOENT && jm_proxy_key(alarm.metric, key, NULL) >= 0)
        rc = make_rule(daemon, &alarm, key, &rule, &err);
    if (rc < 0)
        jm_proxy_refuse(request, 400, err.message);
    else
        jm_alerts_add_rule(daemon->alerts, rule, on_added, request);
}

static void remove_alarm(struct jm_request *request, struct json_object *body)
{
    struct jm_daemon *daemon = request->context;
    const char *target = jm_proxy_required(request, body, body ? "target" : "targetjob");
    const char *name = target ? jm_proxy_required(request, body, "name") : NULL;
    if (!name)
        return;
    const struct jm_alert_engine *engine = jm_alerts_engine(daemon->alerts);
    for (size_t i = 0; i < jm_alert_engine_rule_count(engine); i++) {
        const struct jm_rule *rule = jm_alert_engine_rule(engine, i);
        if (is_alarm_on(rule, scope_of(daemon, target), target) && strcmp(rule->name, name) == 0) {
            jm_alerts_remove_rule(daemon->alerts, i, on_removed, request);
            return;
        }
    }
    struct jm_error err;
    jm_error_set(&err, "%.200s has no alarm %.200s", target, name);
    jm_proxy_refuse(request, 400, err.message);
}

static void handle_add(struct jm_request *request)
{
    jm_proxy_with_body(request, add);
}

static void handle_remove(struct jm_request *request)
{
    jm_proxy_with_body(request, remove_alarm);
}

/* clang-format off */
#define TEXT(name) JM_PROXY_MEMBER(name, "string")
#define ALARMS JM_PROXY_REPLIES("The alarms of each job", JM_PROXY_MAP(JM_PROXY_LIST(      \
    JM_PROXY_OBJECT(TEXT("name") "," TEXT("metric") "," TEXT("pretty") ","                 \
                    JM_PROXY_MEMBER("operator", "object") ","                              \
                    JM_PROXY_MEMBER("active", "boolean") ","                               \
                    "\"current\":{\"description\":\"A number, or null without one\"}"))))
#define DONE JM_PROXY_REPLIES("It is on disk", JM_PROXY_ACK)

const struct jm_route jm_routes_proxy_alarms[] = {
    {JM_GET, "/alarms", JM_ACCESS_READ, handle_active, "Metric Proxy: the active alarms", ALARMS},
    {JM_GET, "/alarms/list", JM_ACCESS_READ, handle_list, "Metric Proxy: all alarms", ALARMS},
    {JM_POST, "/alarms/add", JM_ACCESS_ADMIN, handle_add, "Metric Proxy: add an alarm",
     JM_PROXY_BODY(TEXT("name") "," TEXT("target") "," TEXT("metric") "," TEXT("operation") ","
                   JM_PROXY_MEMBER("value", "number")) DONE},
    {JM_GET, "/alarms/del", JM_ACCESS_ADMIN, handle_remove, "Metric Proxy: remove an alarm",
     JM_PROXY_QUERY(JM_OPENAPI_QUERY("targetjob", "string", "Its job") ","
                    JM_OPENAPI_QUERY("name", "string", "Its name")) DONE},
    {JM_POST, "/alarms/del", JM_ACCESS_ADMIN, handle_remove, "Metric Proxy: remove an alarm",
     JM_PROXY_BODY(TEXT("target") "," TEXT("name")) DONE},
    {0},
};
/* clang-format on */
