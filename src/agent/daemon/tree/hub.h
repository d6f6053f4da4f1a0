/* The root's side of the tree: the core's root, with its totals in the journal nodes/NAME/totals.
 */
#ifndef JM_AGENT_DAEMON_TREE_HUB_H
#define JM_AGENT_DAEMON_TREE_HUB_H

#include "agent/daemon/tree/state.h"

/* Whether an earlier daemon here was a root with members. May block. */
bool jm_hub_is_stored(const struct jm_daemon *daemon);

/* Reads the journal. Sets `*out` only on success. */
int jm_hub_create(struct jm_tree *tree, struct jm_hub **out, struct jm_error *err);
/* Answers the children that wait. Only the topology and the totals may be used afterwards. */
void jm_hub_close(struct jm_hub *hub);
/* False if the disk is stuck. Accepts NULL. */
bool jm_hub_destroy(struct jm_hub *hub);

struct jm_topology *jm_hub_topology(struct jm_hub *hub);
struct jm_totals *jm_hub_totals(struct jm_hub *hub);

void jm_hub_tick(struct jm_hub *hub);
void jm_hub_describe(const struct jm_hub *hub, struct jm_series_set *into);

/* As jm_root_receive(). */
int jm_hub_receive(struct jm_hub *hub, enum jm_tree_channel channel, struct jm_span message,
                   struct jm_request *request, struct jm_error *err);

#endif
