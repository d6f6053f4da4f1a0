#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/daemon/alerts/service.h"
#include "agent/daemon/gpus.h"
#include "base/array.h"
#include "base/clock.h"
#include "loop/log.h"

#define PATIENCE_NS (10 * JM_NS_PER_SECOND)

struct rule_list {
    struct jm_rule **items;
    size_t count;
};

static void free_list(struct rule_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        jm_rule_destroy(list->items[i]);
    free(list->items);
}

/* A rule has no nested values, so those only need to be seen as such. */
static struct json_object *as_json(const struct jm_yaml *node)
{
    struct json_object *value = node->kind == JM_YAML_MAP ? json_object_new_object() : NULL;
    for (const struct jm_yaml *item = node->items;
         value && item && item < node->items + node->count; item++) {
        if (item->kind == JM_YAML_TEXT || item->kind == JM_YAML_NULL)
            jm_json_put_text(value, item->key, item->text ? item->text : "");
        else
            jm_json_put_array(value, item->key);
    }
    return value;
}

static int read_one(const struct jm_yaml *node, struct rule_list *list, size_t *line,
                    struct jm_error *err)
{
    struct json_object *value = as_json(node);
    struct jm_rule *rule = NULL;
    const char *bad_key = NULL;
    int rc = jm_rule_parse(value, JM_RULE_CONFIG, &rule, &bad_key, err);
    const struct jm_yaml *place = bad_key ? jm_yaml_get(node, bad_key) : NULL;
    *line = place ? place->line : node->line;
    json_object_put(value);
    for (size_t i = 0; rc == 0 && i < list->count; i++)
        if (jm_rules_clash(list->items[i], rule))
            rc = jm_fail(err, -EINVAL, "there is already a rule named %s", rule->name);
    struct jm_rule **item = rc < 0 ? NULL : JM_ARRAY_PUSH(list->items, list->count);
    if (item) {
        *item = rule;
        return 0;
    }
    jm_rule_destroy(rule);
    return rc < 0 ? rc : jm_fail(err, -ENOMEM, "out of memory");
}

static int read_list(const struct jm_yaml *value, struct rule_list *list, size_t *line,
                     struct jm_error *err)
{
    if (value->kind != JM_YAML_LIST && value->kind != JM_YAML_NULL)
        return jm_fail(err, -EINVAL,
                       "this takes a list of rules, each of which starts with a dash");
    if (value->count > JM_RULES_MAX)
        return jm_fail(err, -EINVAL, "there are %zu rules, and the limit is %d", value->count,
                       JM_RULES_MAX);
    int rc = 0;
    for (size_t i = 0; i < value->count && rc == 0; i++)
        rc = read_one(&value->items[i], list, line, err);
    return rc;
}

int jm_alerts_check_rules(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    struct rule_list list = {0};
    int rc = read_list(value, &list, line, err);
    free_list(&list);
    return rc;
}

static int touch_if_running(void *engine, const struct jm_job_view *job)
{
    if (job->running)
        jm_alert_engine_touch(engine, job->id);
    return 0;
}

static void after_change(struct jm_alerts *alerts)
{
    jm_alert_engine_adopt(alerts->engine, jm_unix_seconds());
    if (jm_alert_engine_rule_count(alerts->engine) > 0)
        jm_views_each_job(alerts->daemon->views, touch_if_running, alerts->engine);
}

/* Whether a rule of the engine stays under that config. If so, its copy there is taken out. */
static bool stays(struct jm_alerts *alerts, const struct jm_rule *rule, struct rule_list *config)
{
    for (size_t i = 0; i < config->count; i++) {
        if (!config->items[i] || !jm_rules_clash(rule, config->items[i]))
            continue;
        if (rule->origin == JM_RULE_API) {
            jm_log("the config's rule %s replaces the one that came through the API", rule->name);
            jm_alert_saver_note_rules(alerts->saver);
        }
        if (!jm_rules_equal(rule, config->items[i]))
            return false;
        jm_rule_destroy(config->items[i]);
        config->items[i] = NULL;
        return true;
    }
    return rule->origin == JM_RULE_API;
}

/* Whether the user has turned it off, or has a rule of that name. */
static bool gives_way(const struct jm_alerts *alerts, const struct jm_rule *rule,
                      const struct rule_list *config)
{
    const struct jm_yaml *disabled = jm_config_tree(alerts->daemon->config, "disable-alert");
    for (size_t i = 0; i < disabled->count; i++)
        if (strcasecmp(disabled->items[i].text, rule->name) == 0 ||
            strcasecmp(disabled->items[i].text, "all") == 0)
            return true;
    for (size_t i = 0; i < config->count + jm_alert_engine_rule_count(alerts->engine); i++) {
        const struct jm_rule *other = i < config->count
                                          ? config->items[i]
                                          : jm_alert_engine_rule(alerts->engine, i - config->count);
        if (other->origin == (i < config->count ? JM_RULE_CONFIG : JM_RULE_API) &&
            jm_rules_clash(other, rule))
            return true;
    }
    return false;
}

static int add_built_in(const struct jm_alerts *alerts, struct rule_list *list,
                        struct jm_error *err)
{
    struct json_object *values = jm_gpus_alert_rules(alerts->daemon);
    int rc = 0;
    for (size_t i = 0; i < jm_json_length(values) && rc == 0; i++) {
        struct jm_rule *rule = NULL, **item = NULL;
        rc = jm_rule_parse(jm_json_at(values, i), JM_RULE_BUILT_IN, &rule, NULL, err);
        if (rc == 0 && !gives_way(alerts, rule, list) &&
            (item = JM_ARRAY_PUSH(list->items, list->count)))
            *item = rule;
        else
            jm_rule_destroy(rule);
    }
    json_object_put(values);
    return rc;
}

int jm_alerts_take_rules(struct jm_alerts *alerts, struct jm_error *err)
{
    struct rule_list config = {0};
    size_t line;
    int rc = read_list(jm_config_tree(alerts->daemon->config, "alerts"), &config, &line, err);
    if (rc == 0)
        rc = add_built_in(alerts, &config, err);
    for (size_t i = jm_alert_engine_rule_count(alerts->engine); rc == 0 && i-- > 0;)
        if (!stays(alerts, jm_alert_engine_rule(alerts->engine, i), &config))
            jm_alert_engine_remove(alerts->engine, i);
    for (size_t i = 0; rc == 0 && i < config.count; i++) {
        if (config.items[i])
            rc = jm_alert_engine_add(alerts->engine, config.items[i], err);
        config.items[i] = NULL;
    }
    free_list(&config);
    after_change(alerts);
    return rc;
}

int jm_alerts_restore_rules(struct jm_alerts *alerts, struct json_object *rules,
                            struct jm_error *err)
{
    int rc = 0;
    for (size_t i = 0; i < jm_json_length(rules) && rc == 0; i++) {
        struct jm_rule *rule = NULL;
        if ((rc = jm_rule_parse(jm_json_at(rules, i), JM_RULE_API, &rule, NULL, err)) == 0)
            rc = jm_alert_engine_add(alerts->engine, rule, err);
    }
    return rc;
}

static void remove_at(struct jm_alerts *alerts, size_t index)
{
    jm_alert_engine_remove(alerts->engine, index);
    jm_alert_engine_adopt(alerts->engine, jm_unix_seconds());
    jm_alert_saver_note_rules(alerts->saver);
}

static bool has_ended(struct jm_alerts *alerts, const char *job)
{
    const struct jm_job_view *view = jm_views_job(alerts->daemon->views, job);
    return (view ? !view->running : jm_alerts_job_is_gone(alerts, job)) &&
           !jm_alert_engine_follows(alerts->engine, job);
}

void jm_alerts_drop_ended_alarms(struct jm_alerts *alerts)
{
    for (size_t i = jm_alert_engine_rule_count(alerts->engine); i-- > 0;) {
        const struct jm_rule *rule = jm_alert_engine_rule(alerts->engine, i);
        if (rule->alarm && rule->origin == JM_RULE_API && rule->job && has_ended(alerts, rule->job))
            remove_at(alerts, i);
    }
}

struct addition {
    struct jm_alerts *alerts;
    struct jm_rule *copy; /* The rule itself may be removed before it is saved. */
    jm_alerts_done *done;
    void *context;
};

static void on_added(void *context, int code, const char *why)
{
    struct addition *addition = context;
    struct jm_alert_engine *engine = addition->alerts->engine;
    for (size_t i = jm_alert_engine_rule_count(engine); code < 0 && i-- > 0;)
        if (jm_rules_equal(jm_alert_engine_rule(engine, i), addition->copy))
            remove_at(addition->alerts, i);
    addition->done(addition->context, code, why);
    jm_rule_destroy(addition->copy);
    free(addition);
}

void jm_alerts_add_rule(struct jm_alerts *alerts, struct jm_rule *rule, jm_alerts_done *done,
                        void *context)
{
    struct jm_error err = {"out of memory"};
    struct addition *addition = malloc(sizeof *addition);
    struct json_object *value = jm_rule_json(rule);
    struct jm_rule *copy = NULL;
    int rc = addition ? jm_rule_parse(value, rule->origin, &copy, NULL, &err) : -ENOMEM;
    json_object_put(value);
    if (rc < 0)
        jm_rule_destroy(rule);
    if (rc < 0 || (rc = jm_alert_engine_add(alerts->engine, rule, &err)) < 0) {
        jm_rule_destroy(copy);
        free(addition);
        done(context, rc, err.message);
        return;
    }
    *addition = (struct addition){alerts, copy, done, context};
    after_change(alerts);
    jm_alert_saver_note_rules(alerts->saver);
    jm_alert_saver_wait(alerts->saver, PATIENCE_NS, on_added, addition);
}

void jm_alerts_remove_rule(struct jm_alerts *alerts, size_t index, jm_alerts_done *done,
                           void *context)
{
    if (jm_alert_engine_rule(alerts->engine, index)->origin != JM_RULE_API) {
        done(context, -EPERM,
             "that rule is in the config or built in; remove it, or name it in disable-alert, and "
             "send SIGHUP");
        return;
    }
    remove_at(alerts, index);
    jm_alert_saver_wait(alerts->saver, PATIENCE_NS, done, context);
}
