/* A member's own increases, from its parts to the tree, in the journal nodes/NAME/outbox.
 *
 * It starts before the services that own parts, so as to miss none of them. A daemon without --join
 * has none. */
#ifndef JM_AGENT_DAEMON_OUTBOX_H
#define JM_AGENT_DAEMON_OUTBOX_H

#include "agent/daemon/daemon.h"
#include "tree/origin.h"

struct jm_origin *jm_outbox_origin(struct jm_outbox *outbox);

/* Takes in what has risen. At each tick, after jm_views_tell_parts(). */
void jm_outbox_collect(struct jm_outbox *outbox);

#endif
