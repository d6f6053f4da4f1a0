/* The rule engine as a service: fed by the views, saved, and sent on. */
#ifndef JM_AGENT_DAEMON_ALERTS_H
#define JM_AGENT_DAEMON_ALERTS_H

#include "agent/daemon/daemon.h"
#include "analysis/alerts.h"

/* For reading. */
const struct jm_alert_engine *jm_alerts_engine(const struct jm_alerts *alerts);
const struct jm_problems *jm_alerts_problems(const struct jm_alerts *alerts);

/* For a service that opens and closes problems of its own. They are saved and sent like the rest.
 */
struct jm_problems *jm_alerts_problems_to_change(struct jm_alerts *alerts);

/* Called once, maybe before the function returns. `why` is set if `code` is negative. */
typedef void jm_alerts_done(void *context, int code, const char *why);

/* Each calls back with 0 once the change is on disk, and with -ENOSPC or -EIO if it cannot be. */

/* Takes the rule. Also fails with -EEXIST or -EDQUOT, and after any failure the rule is gone. */
void jm_alerts_add_rule(struct jm_alerts *alerts, struct jm_rule *rule, jm_alerts_done *done,
                        void *context);
/* Fails with -EPERM for a rule of the config. After another failure it is gone until a restart. */
void jm_alerts_remove_rule(struct jm_alerts *alerts, size_t index, jm_alerts_done *done,
                           void *context);

/* Calls back when the problems, as they are now, would outlast a crash; or after two seconds. */
void jm_alerts_when_saved(struct jm_alerts *alerts, jm_alerts_done *done, void *context);

/* Adds a gauge for each Metric Proxy alarm on that view whose metric has a value now. */
int jm_alerts_read_alarms(struct jm_alerts *alerts, enum jm_alert_scope scope, const char *job,
                          struct jm_series_set *into);
/* Whether the view of an alarm, which need not have been added, has its metric. */
bool jm_alerts_has_metric(struct jm_alerts *alerts, const struct jm_rule *alarm);

#endif
