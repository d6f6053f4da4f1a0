/* What other services may ask the observer about the parts that it holds. */
#ifndef JM_AGENT_DAEMON_OBSERVER_HOLDINGS_H
#define JM_AGENT_DAEMON_OBSERVER_HOLDINGS_H

#include "agent/daemon/daemon.h"

/* Also those that are not open, and may open again with the totals that they have. */
void jm_observer_each_part(const struct jm_observer *observer,
                           void (*visit)(void *context, const char *job_id, const char *part),
                           void *context);

/* Once the record with this number is on disk, no restart brings back a part that has gone. */
uint64_t jm_observer_request_record(struct jm_observer *observer);
bool jm_observer_has_record(const struct jm_observer *observer, uint64_t number);

#endif
