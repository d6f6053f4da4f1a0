/* What the files of the alerts service share. */
#ifndef JM_AGENT_DAEMON_ALERTS_SERVICE_H
#define JM_AGENT_DAEMON_ALERTS_SERVICE_H

#include "agent/daemon/alerts.h"
#include "agent/daemon/views.h"
#include "sinks/alertmanager.h"
#include "sinks/webhook.h"
#include "store/alert_store.h"

struct jm_node_snapshot {
    struct jm_series_set series;
    double time;
};

struct jm_alerts {
    struct jm_daemon *daemon;
    struct jm_feed feed;
    struct jm_problems problems;
    struct jm_alert_engine *engine;
    struct jm_alert_saver *saver;
    size_t history; /* How many closed problems are kept. */
    double tick_time;
    int64_t start_ns, sweep_ns;
    struct jm_node_snapshot snapshots[2]; /* For the rates of alarms; the older first. */

    struct jm_webhook webhook;
    uint64_t held_event; /* The last that waits, or has waited, to be saved before it is sent. */
    struct jm_alertmanager **alertmanagers;
    size_t alertmanager_count;
    struct jm_delivery_counts webhook_counts, alertmanager_counts;
};

/* rules.c */
int jm_alerts_check_rules(const struct jm_yaml *value, size_t *line, struct jm_error *err);
/* Makes the config's rules the engine's. One that is as it was keeps what it has sampled. */
int jm_alerts_take_rules(struct jm_alerts *alerts, struct jm_error *err);
/* Adds the array of rules that the API was given before the restart. */
int jm_alerts_restore_rules(struct jm_alerts *alerts, struct json_object *rules,
                            struct jm_error *err);
/* As in the Metric Proxy, an alarm goes with its job. */
void jm_alerts_drop_ended_alarms(struct jm_alerts *alerts);

/* reading.c */
int jm_alerts_read(void *context, const struct jm_rule *rule, const char *job,
                   struct jm_series_set *into);
bool jm_alerts_job_is_running(const struct jm_alerts *alerts, const char *job);
/* Whether the views do not have it, though they have had time to find it. */
bool jm_alerts_job_is_gone(void *context, const char *job);

/* saver.c. It saves the rules of the API, the problems and how far the webhook has come. */
int jm_alert_saver_create(struct jm_alerts *alerts, struct jm_alert_saver **out);
void jm_alert_saver_destroy(struct jm_alert_saver *saver);
/* Blocks. After a failure nothing is saved, so that the file stays as it is. */
void jm_alert_saver_load(struct jm_alert_saver *saver);
void jm_alert_saver_note_rules(struct jm_alert_saver *saver);
/* Starts to save what has changed, unless a save has just failed. */
void jm_alert_saver_poll(struct jm_alert_saver *saver);
void jm_alert_saver_flush(struct jm_alert_saver *saver);
/* Calls back when all that has changed so far is saved, cannot be, or has taken too long. */
void jm_alert_saver_wait(struct jm_alert_saver *saver, int64_t patience_ns, jm_alerts_done *done,
                         void *context);
uint64_t jm_alert_saver_failures(const struct jm_alert_saver *saver);

#endif
