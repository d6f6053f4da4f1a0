/* What a process's environment says about its events. */
#ifndef JM_CLIENT_EVENT_PLACE_H
#define JM_CLIENT_EVENT_PLACE_H

#include <stdbool.h>

#include "segment/event_log.h"

/* Whether this process's rank is one that logs. */
bool jm_rank_logs(void);

/* Each points the log somewhere, if it can: at the folder of the `run` around this process, or at
 * its job in the archive. `job_name` may be NULL. */
bool jm_place_log_in_run(struct jm_event_log *log);
bool jm_place_log_in_archive(struct jm_event_log *log, const char *job_name);

#endif
