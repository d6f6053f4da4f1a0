#include "analysis/alerts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/alerts/watch.h"
#include "base/array.h"

/* A view with rules on it. */
struct target {
    enum jm_alert_scope scope;
    const char *job; /* NULL outside JM_ALERT_JOB. */
    struct jm_alert_watch *watches;
    size_t watch_count;
    bool awake;
    bool ending;
    char key[]; /* The scope's byte, and then the job. */
};

struct jm_alert_engine {
    struct jm_alert_book book;
    struct jm_alert_views views;
    struct jm_rule **rules;
    size_t rule_count;
    struct target **targets;
    size_t target_count;
    struct jm_map index;
    struct jm_buffer scratch;
    double last_tick;
};

int jm_alert_engine_create(const char *node, struct jm_problems *problems,
                           struct jm_alert_views views, struct jm_alert_engine **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    (*out)->book = (struct jm_alert_book){.node = node, .problems = problems};
    (*out)->views = views;
    return 0;
}

static void destroy_target(struct jm_alert_engine *engine, struct target *target)
{
    jm_map_remove(&engine->index, target->key, strlen(target->key));
    for (size_t i = 0; i < target->watch_count; i++)
        jm_alert_watch_free(&target->watches[i]);
    free(target->watches);
    free(target);
}

void jm_alert_engine_destroy(struct jm_alert_engine *engine)
{
    if (!engine)
        return;
    for (size_t i = 0; i < engine->target_count; i++)
        destroy_target(engine, engine->targets[i]);
    for (size_t i = 0; i < engine->rule_count; i++)
        jm_rule_destroy(engine->rules[i]);
    free(engine->targets);
    free(engine->rules);
    jm_map_free(&engine->index);
    jm_buffer_free(&engine->scratch);
    free(engine);
}

size_t jm_alert_engine_rule_count(const struct jm_alert_engine *engine)
{
    return engine->rule_count;
}

const struct jm_rule *jm_alert_engine_rule(const struct jm_alert_engine *engine, size_t index)
{
    return engine->rules[index];
}

uint64_t jm_alert_engine_refused(const struct jm_alert_engine *engine)
{
    return engine->book.refused;
}

static void watch_if_covered(struct jm_alert_engine *engine, struct target *target,
                             const struct jm_rule *rule)
{
    if (!jm_rule_covers(rule, target->scope, target->job))
        return;
    struct jm_alert_watch *watch = JM_ARRAY_PUSH(target->watches, target->watch_count);
    if (watch)
        *watch = (struct jm_alert_watch){.rule = rule, .job = target->job};
    engine->book.refused += !watch;
    target->awake = true;
}

static struct target *add_target(struct jm_alert_engine *engine, enum jm_alert_scope scope,
                                 const struct jm_buffer *key)
{
    struct target *target = calloc(1, sizeof *target + key->size + 1);
    if (!target)
        return NULL;
    memcpy(target->key, key->data, key->size);
    target->scope = scope;
    target->job = scope == JM_ALERT_JOB ? target->key + 1 : NULL;
    struct target **item = JM_ARRAY_PUSH(engine->targets, engine->target_count);
    if (!item || jm_map_put(&engine->index, target->key, key->size, target) < 0) {
        engine->target_count -= item != NULL;
        free(target);
        return NULL;
    }
    for (size_t i = 0; i < engine->rule_count; i++)
        watch_if_covered(engine, target, engine->rules[i]);
    return *item = target;
}

/* Leaves its key in `scratch`, or nothing. */
static struct target *find_target(struct jm_alert_engine *engine, enum jm_alert_scope scope,
                                  const char *job)
{
    struct jm_buffer *key = &engine->scratch;
    jm_buffer_truncate(key, 0);
    jm_buffer_add_char(key, jm_alert_scope_name(scope)[0]);
    jm_buffer_add(key, job ? job : "");
    if (key->failed) {
        jm_buffer_free(key);
        return NULL;
    }
    return jm_map_get(&engine->index, key->data, key->size);
}

/* Finds the target, or adds it if a rule is on it. */
static struct target *get_target(struct jm_alert_engine *engine, enum jm_alert_scope scope,
                                 const char *job)
{
    struct target *target = engine->rule_count > 0 ? find_target(engine, scope, job) : NULL;
    for (size_t i = 0; !target && engine->scratch.size > 0 && i < engine->rule_count; i++)
        if (jm_rule_covers(engine->rules[i], scope, job))
            return add_target(engine, scope, &engine->scratch);
    return target;
}

static int check_room(const struct jm_alert_engine *engine, const struct jm_rule *rule,
                      struct jm_error *err)
{
    for (size_t i = 0; i < engine->rule_count; i++)
        if (jm_rules_clash(engine->rules[i], rule))
            return jm_fail(err, -EEXIST, "there is already a rule named %s", rule->name);
    if (engine->rule_count >= JM_RULES_MAX)
        return jm_fail(err, -EDQUOT, "there are already %d rules, which is the limit",
                       JM_RULES_MAX);
    return 0;
}

int jm_alert_engine_add(struct jm_alert_engine *engine, struct jm_rule *rule, struct jm_error *err)
{
    int rc = check_room(engine, rule, err);
    struct jm_rule **item = rc < 0 ? NULL : JM_ARRAY_PUSH(engine->rules, engine->rule_count);
    if (!item) {
        jm_rule_destroy(rule);
        return rc < 0 ? rc : jm_fail(err, -ENOMEM, "out of memory");
    }
    *item = rule;
    for (size_t i = 0; i < engine->target_count; i++)
        watch_if_covered(engine, engine->targets[i], rule);
    if (rule->scope != JM_ALERT_JOB)
        get_target(engine, rule->scope, NULL);
    return 0;
}

static void drop_watch(struct target *target, const struct jm_rule *rule)
{
    size_t kept = 0;
    for (size_t i = 0; i < target->watch_count; i++) {
        if (target->watches[i].rule == rule)
            jm_alert_watch_free(&target->watches[i]);
        else
            target->watches[kept++] = target->watches[i];
    }
    target->watch_count = kept;
}

void jm_alert_engine_remove(struct jm_alert_engine *engine, size_t index)
{
    for (size_t i = 0; i < engine->target_count; i++)
        drop_watch(engine->targets[i], engine->rules[index]);
    jm_rule_destroy(engine->rules[index]);
    engine->rule_count--;
    for (size_t i = index; i < engine->rule_count; i++)
        engine->rules[i] = engine->rules[i + 1];
}

static struct target *target_of(struct jm_alert_engine *engine, const struct jm_problem *problem)
{
    const char *job = jm_json_text(problem->value, "job");
    const char *name = jm_json_text_or(problem->value, "scope", "");
    for (enum jm_alert_scope scope = JM_ALERT_JOB; scope <= JM_ALERT_NODE; scope++)
        if (strcmp(name, jm_alert_scope_name(scope)) == 0 && !job == (scope != JM_ALERT_JOB))
            return get_target(engine, scope, job);
    return NULL;
}

void jm_alert_engine_adopt(struct jm_alert_engine *engine, double now)
{
    struct jm_problems *problems = engine->book.problems;
    for (size_t i = 0; i < problems->count; i++) {
        struct jm_problem *problem = problems->items[i];
        if (problem->closing || problem->watched || jm_json_get(problem->value, "probe"))
            continue;
        struct target *target = target_of(engine, problem);
        for (size_t w = 0; target && w < target->watch_count && !problem->watched; w++)
            jm_alert_watch_adopt(&target->watches[w], problem);
        if (!problem->watched)
            jm_problems_close(problems, problem, now, "rule_removed");
    }
}

static void wake(struct jm_alert_engine *engine, struct target *target)
{
    for (size_t i = 0; i < target->watch_count; i++)
        jm_alert_watch_wake(&target->watches[i], engine->last_tick);
    target->awake = true;
}

void jm_alert_engine_touch(struct jm_alert_engine *engine, const char *job)
{
    struct target *target = get_target(engine, JM_ALERT_JOB, job);
    if (target)
        wake(engine, target);
}

bool jm_alert_engine_follows(struct jm_alert_engine *engine, const char *job)
{
    return find_target(engine, JM_ALERT_JOB, job);
}

void jm_alert_engine_end(struct jm_alert_engine *engine, const char *job)
{
    struct target *target = find_target(engine, JM_ALERT_JOB, job);
    if (!target)
        return;
    wake(engine, target);
    target->ending = true;
}

void jm_alert_engine_end_where(struct jm_alert_engine *engine,
                               bool (*is_over)(void *context, const char *job), void *context)
{
    for (size_t i = 0; i < engine->target_count; i++) {
        struct target *target = engine->targets[i];
        target->ending |= target->job && is_over(context, target->job);
    }
}

/* A view is read once for all the rules that need it. */
struct view {
    struct jm_series_set series;
    bool is_read;
    int code;
};

static void sample_watch(struct jm_alert_engine *engine, struct jm_alert_watch *watch,
                         struct view *view, double now)
{
    if (!watch->current && !view->is_read) {
        view->is_read = true;
        view->code =
            engine->views.read(engine->views.context, watch->rule, watch->job, &view->series);
        if (view->code < 0)
            jm_series_set_free(&view->series);
    }
    if (watch->current || view->code != -EAGAIN)
        jm_alert_watch_sample(watch, &engine->book, watch->current ? NULL : &view->series, now);
}

static void sample(struct jm_alert_engine *engine, struct target *target, double now)
{
    struct view native = {0}, for_alarms = {0}, built_in = {0};
    target->awake = false;
    for (size_t i = 0; i < target->watch_count; i++) {
        struct jm_alert_watch *watch = &target->watches[i];
        struct view *view = watch->rule->alarm                        ? &for_alarms
                            : watch->rule->origin == JM_RULE_BUILT_IN ? &built_in
                                                                      : &native;
        if (jm_alert_watch_is_due(watch, now))
            sample_watch(engine, watch, view, now);
        target->awake |= !jm_alert_watch_is_settled(watch);
    }
    jm_series_set_free(&native.series);
    jm_series_set_free(&for_alarms.series);
    jm_series_set_free(&built_in.series);
}

void jm_alert_engine_tick(struct jm_alert_engine *engine, double now)
{
    size_t kept = 0;
    for (size_t i = 0; i < engine->target_count; i++) {
        struct target *target = engine->targets[i];
        /* Nothing tells when `main` or the node has changed. */
        if (!target->job)
            wake(engine, target);
        if (target->awake)
            sample(engine, target, now);
        for (size_t w = 0; target->ending && w < target->watch_count; w++)
            jm_alert_watch_close_all(&target->watches[w], &engine->book, now, "job_ended");
        if (target->ending || target->watch_count == 0)
            destroy_target(engine, target);
        else
            engine->targets[kept++] = target;
    }
    engine->target_count = kept;
    engine->last_tick = now;
}
