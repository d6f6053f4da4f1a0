/* A member's side: the summaries and events that it owes the root. The events stay in its archive
 * until they are asked for, so an outage costs memory only for names. */
#ifndef JM_AGENT_DAEMON_CLUSTER_COURIER_H
#define JM_AGENT_DAEMON_CLUSTER_COURIER_H

#include "agent/daemon/daemon.h"

struct jm_courier;

/* Follows the views from now on, and works on `queue`. May block. */
int jm_courier_create(struct jm_daemon *daemon, struct jm_queue *queue, struct jm_courier **out,
                      struct jm_error *err);
void jm_courier_destroy(struct jm_courier *courier);

/* Starts what is due. */
void jm_courier_tick(struct jm_courier *courier);
/* Starts saving the list of what is owed, if it has changed. */
void jm_courier_save(struct jm_courier *courier);
void jm_courier_describe(const struct jm_courier *courier, struct jm_series_set *into);

#endif
