/* The nodes that this daemon knows of: all of its tree on a root, and otherwise itself. */
#ifndef JM_AGENT_DAEMON_TREE_NODES_H
#define JM_AGENT_DAEMON_TREE_NODES_H

#include "agent/daemon/tree.h"
#include "metrics/trace_curve.h"

/* The body of /api/v1/nodes. */
struct json_object *jm_nodes_json(struct jm_tree *tree);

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
