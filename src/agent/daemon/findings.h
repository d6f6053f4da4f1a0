/* The findings of the jobs in memory, as series. They are worked out on a worker, from the same
 * report that the API gives, and only while somebody reads them. */
#ifndef JM_AGENT_DAEMON_FINDINGS_H
#define JM_AGENT_DAEMON_FINDINGS_H

#include "agent/daemon/daemon.h"

/* Merges what is known of the job so far, and keeps the work going. 0 or -ENOMEM. */
int jm_live_findings_add(struct jm_live_findings *live, const char *job_id,
                         struct jm_series_set *into);

#endif
