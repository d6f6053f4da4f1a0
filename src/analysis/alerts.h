/* The rule engine: it samples views, and opens and closes problems. It does no I/O and reads no
 * clock. A job is read only after it has changed, and then left alone once its rules have settled.
 */
#ifndef JM_ANALYSIS_ALERTS_H
#define JM_ANALYSIS_ALERTS_H

#include "analysis/alerts/problems.h"
#include "analysis/alerts/rule.h"
#include "metrics/series.h"

struct jm_alert_views {
    /* Fills `into` with the view that the rule is on; `job` is NULL outside JM_ALERT_JOB. The
     * result may depend on the rule's `scope`, `alarm` and being built in alone. After -EAGAIN it
     * is asked again at the next tick; any other failure is a sample with no values. */
    int (*read)(void *context, const struct jm_rule *rule, const char *job,
                struct jm_series_set *into);
    void *context;
};

struct jm_alert_engine;

/* `node` and `problems` outlast it. 0 or -ENOMEM. */
int jm_alert_engine_create(const char *node, struct jm_problems *problems,
                           struct jm_alert_views views, struct jm_alert_engine **out);
void jm_alert_engine_destroy(struct jm_alert_engine *engine);

size_t jm_alert_engine_rule_count(const struct jm_alert_engine *engine);
const struct jm_rule *jm_alert_engine_rule(const struct jm_alert_engine *engine, size_t index);

/* Takes the rule in any case. Fails with -EEXIST if it clashes with another, -EDQUOT or -ENOMEM.
 * Touch the jobs that it is on, or they are first sampled when they change. */
int jm_alert_engine_add(struct jm_alert_engine *engine, struct jm_rule *rule, struct jm_error *err);
/* Later rules move down. Its problems stay open until jm_alert_engine_adopt(). */
void jm_alert_engine_remove(struct jm_alert_engine *engine, size_t index);

/* After rules have changed, or problems were restored: gives each open problem that nothing
 * watches to the rule that would have opened it, or else closes it. */
void jm_alert_engine_adopt(struct jm_alert_engine *engine, double now);

/* The job is new or has changed. */
void jm_alert_engine_touch(struct jm_alert_engine *engine, const char *job);
/* Whether it was touched, has a rule on it, and has not ended. */
bool jm_alert_engine_follows(struct jm_alert_engine *engine, const char *job);
/* If it follows the job, the next tick takes a last sample and closes its problems. */
void jm_alert_engine_end(struct jm_alert_engine *engine, const char *job);
/* Does so for each job that it follows and that `is_over`. */
void jm_alert_engine_end_where(struct jm_alert_engine *engine,
                               bool (*is_over)(void *context, const char *job), void *context);

void jm_alert_engine_tick(struct jm_alert_engine *engine, double now);

/* How many samples a limit has kept from counting. */
uint64_t jm_alert_engine_refused(const struct jm_alert_engine *engine);

#endif
