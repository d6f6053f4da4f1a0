/* The nodes that this daemon knows of: all of its tree on a root, and otherwise itself. */
#ifndef JM_AGENT_DAEMON_TREE_NODES_H
#define JM_AGENT_DAEMON_TREE_NODES_H

#include "agent/daemon/tree.h"
#include "metrics/trace_curve.h"

/* Which members to list. A text that is NULL lets all through. */
struct jm_node_choice {
    const char *name, *part_of_name;
    bool only_up, only_down;
    size_t limit; /* The daemon's own node, which always comes first, counts too. */
};

/* The body of /api/v1/nodes. With a `choice`, it also has the counts of the whole tree. */
struct json_object *jm_nodes_json(struct jm_tree *tree, const struct jm_node_choice *choice);

/* These are about a member, on the root. Each fails with -ENOENT if there is no such member. */

/* Merges the last view that it sent. -ENODATA if none has come, -EBADMSG or -ENOMEM. */
int jm_nodes_add_view(struct jm_tree *tree, const char *name, struct jm_series_set *into);
/* Adds the series that have a history, without values. */
int jm_nodes_list_traces(struct jm_tree *tree, const char *name, struct jm_series_set *into);
/* -ENODATA if `metric` is not one of those. */
int jm_nodes_read_trace(struct jm_tree *tree, const char *name, const char *metric,
                        struct jm_trace_curve *out);

void jm_nodes_describe(struct jm_tree *tree, struct jm_series_set *into);

#endif
