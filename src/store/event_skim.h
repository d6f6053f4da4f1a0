/* When a job ran and how it ended, from the two ends of its event logs, in a time that does not
 * grow with their length. May block. */
#ifndef JM_STORE_EVENT_SKIM_H
#define JM_STORE_EVENT_SKIM_H

#include "segment/event.h"

/* Passes on the first and last events of each log, and skips what cannot be read. `*running` says
 * whether a process outside `run` still writes one. Returns 0, -ENOMEM or the sink's error. */
int jm_event_skim(const char *state_dir, const char *job_id, double now, struct jm_event_sink sink,
                  bool *running);

#endif
