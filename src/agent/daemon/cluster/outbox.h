/* A member's side: the summaries and events that it owes the root. The events stay in its archive
 * until they are asked for, so an outage costs memory only for names. */
#ifndef JM_AGENT_DAEMON_CLUSTER_OUTBOX_H
#define JM_AGENT_DAEMON_CLUSTER_OUTBOX_H

#include "agent/daemon/daemon.h"

struct jm_outbox;

/* Follows the views from now on, and works on `queue`. May block. */
int jm_outbox_create(struct jm_daemon *daemon, struct jm_queue *queue, struct jm_outbox **out,
                     struct jm_error *err);
void jm_outbox_destroy(struct jm_outbox *outbox);

/* Starts what is due. */
void jm_outbox_tick(struct jm_outbox *outbox);
/* Starts saving the list of what is owed, if it has changed. */
void jm_outbox_save(struct jm_outbox *outbox);
void jm_outbox_describe(const struct jm_outbox *outbox, struct jm_series_set *into);

#endif
