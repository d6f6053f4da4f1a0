/* The observer's record, nodes/NAME/observed: the sum of all jobs, and what it holds of each part
 * that is followed. It is replaced whole, so the two always agree. Nothing leaves the runtime
 * folder until a record that includes it is on disk, so the next daemon can count on from any
 * record.
 *
 * After the line "jobmeter-observed VERSION" come fields, each as SIZE, a newline, the bytes and a
 * newline. The first is the sum, as a profile. Then each part has six: its kind, owner, key and
 * name, and two profiles. */
#ifndef JM_AGENT_DAEMON_OBSERVER_RECORD_H
#define JM_AGENT_DAEMON_OBSERVER_RECORD_H

#include "agent/daemon/observer/state.h"

/* Sets `observer->record`, and restores the total and the parts. Blocks. */
int jm_observer_record_open(struct jm_observer *observer, struct jm_error *err);
void jm_observer_record_destroy(struct jm_observer_record *record);

/* Something has changed, and can wait a few seconds. */
void jm_observer_record_touch(struct jm_observer_record *record);
/* Asks for a record soon. Returns the number of the first that will hold things as they are now. */
uint64_t jm_observer_record_request(struct jm_observer_record *record);
bool jm_observer_record_has(const struct jm_observer_record *record, uint64_t number);

void jm_observer_record_write_if_due(struct jm_observer_record *record);
/* Waits for the last changes to be written. For stopping. */
void jm_observer_record_flush(struct jm_observer_record *record);

#endif
