/* nodes/NAME/nodes.json: a root's nodes as /api/v1/nodes gave them, with a `format`. Any call but
 * the first may block. */
#ifndef JM_STORE_NODE_LIST_H
#define JM_STORE_NODE_LIST_H

#include <json.h>

#include "base/buffer.h"

/* Releases `list`. */
void jm_node_list_encode(struct json_object *list, struct jm_buffer *out);
int jm_node_list_write(const char *node_dir, const struct jm_buffer *text, struct jm_error *err);

/* Fails with -ENOENT, -EBADMSG, or -ENOTSUP for a newer version's. Release `*out`. */
int jm_node_list_read(const char *node_dir, struct json_object **out, struct jm_error *err);

/* Appends the nodes of every daemon that has used this state folder, each once. Those of a root
 * that no longer runs are down. After a failure `nodes` has the others. */
int jm_stored_nodes(const char *state_dir, struct json_object *nodes, struct jm_error *err);

#endif
