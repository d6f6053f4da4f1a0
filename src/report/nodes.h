/* The nodes, drawn as their tree. */
#ifndef JM_REPORT_NODES_H
#define JM_REPORT_NODES_H

#include "formats/json.h"

/* `list` is the body of /api/v1/nodes. */
void jm_nodes_text(struct json_object *list, double now, struct jm_buffer *out);

#endif
