/* A member's side: the summaries and events that it owes the root. The events stay in its archive
 * until they are asked for, so an outage costs memory only for names. */
#ifndef JM_AGENT_DAEMON_CLUSTER_SENDER_H
#define JM_AGENT_DAEMON_CLUSTER_SENDER_H

#include "agent/daemon/daemon.h"

struct jm_note_sender;

/* Follows the views from now on, and works on `queue`. May block. */
int jm_note_sender_create(struct jm_daemon *daemon, struct jm_queue *queue,
                          struct jm_note_sender **out, struct jm_error *err);
void jm_note_sender_destroy(struct jm_note_sender *sender);

/* Starts what is due. */
void jm_note_sender_tick(struct jm_note_sender *sender);
/* Whether the root lacks the end of a part, or events that were posted. */
bool jm_note_sender_owes(const struct jm_note_sender *sender);
/* Starts saving the list of what is owed, if it has changed. */
void jm_note_sender_save(struct jm_note_sender *sender);
void jm_note_sender_describe(const struct jm_note_sender *sender, struct jm_series_set *into);

#endif
