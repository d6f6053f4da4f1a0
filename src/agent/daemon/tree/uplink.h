/* A member's side of the tree: the core's member, with the outbox, the note feeds and the links. */
#ifndef JM_AGENT_DAEMON_TREE_UPLINK_H
#define JM_AGENT_DAEMON_TREE_UPLINK_H

#include "agent/daemon/tree/state.h"

/* After the listener has started. NULL without memory. */
struct jm_uplink *jm_uplink_create(struct jm_tree *tree);
/* Answers the children that wait. Accepts NULL. */
void jm_uplink_destroy(struct jm_uplink *uplink);

void jm_uplink_tick(struct jm_uplink *uplink);
void jm_uplink_describe(const struct jm_uplink *uplink, struct jm_series_set *into);

/* A child's batch, as for jm_tree_member_receive(). -EACCES without the tree's token. */
int jm_uplink_receive(struct jm_uplink *uplink, enum jm_tree_channel channel,
                      struct jm_span message, struct jm_request *request, struct jm_error *err);

/* Whether the root, which answers, has yet to confirm some of the node's increases or notes. */
bool jm_uplink_is_delivering(const struct jm_uplink *uplink);

/* The root's URL. */
const char *jm_uplink_root(const struct jm_uplink *uplink);
/* Its name, or NULL while there is none. */
const char *jm_uplink_parent(const struct jm_uplink *uplink);
const struct jm_tree_links *jm_uplink_links(const struct jm_uplink *uplink);

#endif
