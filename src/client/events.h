/* Recording events, for jobmeter's own language bindings. Thread-safe, and never fails. */
#ifndef JM_CLIENT_EVENTS_H
#define JM_CLIENT_EVENTS_H

#include <stdbool.h>

#include "segment/event.h"

/* Whether this process logs by default: it is rank 0, or no rank, or JOBMETER_LOG_RANKS names it.
 */
bool jm_events_enabled(void);

/* Appends the event on any rank; a NAN time is now, except in an operation. An event with a
 * job_name comes from Google's API, whose caller logs the job's start and end itself. */
void jm_events_record(const struct jm_event *event);

#endif
