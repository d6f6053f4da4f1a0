#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/alerts/service.h"
#include "base/clock.h"
#include "loop/log.h"

#define RETRY_NS (2 * JM_NS_PER_SECOND)

struct waiter {
    struct waiter *next;
    struct jm_alert_saver *saver;
    uint64_t batch_number;
    struct jm_watch *timer;
    jm_alerts_done *done;
    void *context;
};

struct jm_alert_saver {
    struct jm_alerts *alerts;
    struct waiter *waiters;
    /* What the batches so far have taken, if the last succeeds. */
    uint64_t taken_event, taken_sent_event, taken_revisions;
    bool rules_changed, copy_is_stale;
    uint64_t saved_event;
    uint64_t batch_number;
    uint64_t failures;
    int64_t retry_ns;
    bool unreadable; /* `error` then says why, for good. */

    /* The worker's while it is `busy`. */
    bool busy;
    struct jm_alert_store *store;
    struct jm_alert_batch batch;
    int code;
    struct jm_error error;
};

int jm_alert_saver_create(struct jm_alerts *alerts, struct jm_alert_saver **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    (*out)->alerts = alerts;
    return jm_alert_store_create(alerts->daemon->node_dir, &(*out)->store);
}

void jm_alert_saver_destroy(struct jm_alert_saver *saver)
{
    if (saver)
        jm_alert_store_destroy(saver->store);
    free(saver);
}

void jm_alert_saver_load(struct jm_alert_saver *saver)
{
    struct jm_alerts *alerts = saver->alerts;
    struct json_object *rules = json_object_new_array();
    struct jm_error why;
    if (jm_alert_store_load(saver->store, rules, &alerts->problems, &alerts->webhook.sent_event,
                            &why) < 0 ||
        jm_alerts_restore_rules(alerts, rules, &why) < 0) {
        saver->unreadable = true;
        saver->failures++;
        jm_error_set(&saver->error,
                     "%.300s; rules and problems are not saved until alerts.db is moved away and "
                     "the daemon restarted",
                     why.message);
        jm_log("%s", saver->error.message);
    }
    json_object_put(rules);
    if (alerts->webhook.sent_event > alerts->problems.last_event)
        alerts->webhook.sent_event = alerts->problems.last_event;
    saver->saved_event = saver->taken_event = alerts->problems.last_event;
    saver->taken_sent_event = alerts->webhook.sent_event;
    /* A crash may have come between the database and its copy. */
    saver->copy_is_stale = alerts->problems.count > 0;
}

void jm_alert_saver_note_rules(struct jm_alert_saver *saver)
{
    saver->rules_changed = true;
}

uint64_t jm_alert_saver_failures(const struct jm_alert_saver *saver)
{
    return saver->failures;
}

static bool has_news(const struct jm_alert_saver *saver)
{
    return saver->rules_changed || saver->copy_is_stale ||
           saver->taken_event != saver->alerts->problems.last_event ||
           saver->taken_revisions != saver->alerts->problems.revisions ||
           saver->taken_sent_event != saver->alerts->webhook.sent_event;
}

static void answer(struct waiter *waiter, int code, const char *why)
{
    struct waiter **link = &waiter->saver->waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
    jm_watch_destroy(waiter->timer);
    waiter->done(waiter->context, code, why);
    free(waiter);
}

static void start(struct jm_alert_saver *saver);

static void on_saved(void *context)
{
    struct jm_alert_saver *saver = context;
    struct jm_error why = {0};
    int code = saver->code == 0 || saver->code == -ENOSPC ? saver->code : -EIO;
    if (code == 0) {
        saver->saved_event = saver->batch.last_event;
    } else {
        jm_error_set(&why, "cannot save rules and problems: %.450s", saver->error.message);
        jm_log_rarely("cannot save rules and problems: %s", saver->error.message);
        saver->failures++;
        saver->retry_ns = jm_monotonic_ns() + RETRY_NS;
        saver->rules_changed = saver->copy_is_stale = true;
    }
    jm_alert_batch_free(&saver->batch);
    for (struct waiter *waiter = saver->waiters, *next; waiter; waiter = next) {
        next = waiter->next;
        if (waiter->batch_number <= saver->batch_number)
            answer(waiter, code, why.message);
    }
    saver->busy = false;
    if (saver->waiters)
        start(saver);
}

static void save(void *context)
{
    struct jm_alert_saver *saver = context;
    saver->code = jm_alert_store_save(saver->store, &saver->batch, &saver->error);
}

static char *api_rules_text(const struct jm_alert_engine *engine)
{
    jm_json_status();
    struct json_object *rules = json_object_new_array();
    for (size_t i = 0; i < jm_alert_engine_rule_count(engine); i++)
        if (jm_alert_engine_rule(engine, i)->origin == JM_RULE_API)
            jm_json_put(rules, NULL, jm_rule_json(jm_alert_engine_rule(engine, i)));
    const char *text = json_object_to_json_string_ext(rules, JSON_C_TO_STRING_PLAIN);
    char *copy = rules && text && jm_json_status() == 0 ? strdup(text) : NULL;
    json_object_put(rules);
    return copy;
}

static void start(struct jm_alert_saver *saver)
{
    struct jm_alerts *alerts = saver->alerts;
    struct jm_alert_batch *batch = &saver->batch;
    batch->sent_event = saver->taken_sent_event = alerts->webhook.sent_event;
    batch->refreshes_copy = saver->copy_is_stale;
    bool filled = jm_alert_batch_add(batch, &alerts->problems, saver->saved_event) == 0 &&
                  (!saver->rules_changed || (batch->rules = api_rules_text(alerts->engine)));
    saver->taken_event = batch->last_event;
    saver->taken_revisions = alerts->problems.revisions;
    saver->rules_changed = saver->copy_is_stale = false;
    saver->batch_number++;
    saver->busy = true;
    int rc =
        filled ? jm_queue_submit(alerts->daemon->database_queue, save, on_saved, saver) : -ENOMEM;
    if (rc < 0) {
        saver->code = jm_fail(&saver->error, rc, "%s", strerror(-rc));
        on_saved(saver);
    }
}

void jm_alert_saver_poll(struct jm_alert_saver *saver)
{
    if (!saver->busy && !saver->unreadable && has_news(saver) &&
        jm_monotonic_ns() >= saver->retry_ns)
        start(saver);
}

static void on_late(void *waiter)
{
    answer(waiter, -EIO, "cannot save rules and problems: the disk does not answer");
}

void jm_alert_saver_wait(struct jm_alert_saver *saver, int64_t patience_ns, jm_alerts_done *done,
                         void *context)
{
    if (saver->unreadable || (!saver->busy && !has_news(saver))) {
        done(context, saver->unreadable ? -EIO : 0, saver->error.message);
        return;
    }
    struct waiter *waiter = malloc(sizeof *waiter);
    struct jm_watch *timer =
        waiter ? jm_watch_timer(saver->alerts->daemon->loop, on_late, waiter) : NULL;
    if (!timer) {
        free(waiter);
        done(context, -ENOMEM, "out of memory");
        return;
    }
    uint64_t batch_number = saver->batch_number + has_news(saver);
    *waiter = (struct waiter){saver->waiters, saver, batch_number, timer, done, context};
    saver->waiters = waiter;
    jm_timer_set(timer, patience_ns);
    if (!saver->busy)
        start(saver);
}

static void ignore(void *context, int code, const char *why)
{
    (void)context, (void)code, (void)why;
}

void jm_alert_saver_flush(struct jm_alert_saver *saver)
{
    /* The daemon drains its queues next, and a waiter has a batch follow the one under way. */
    jm_alert_saver_wait(saver, -1, ignore, NULL);
}
