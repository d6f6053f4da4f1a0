/* Shapes, held once, and their definitions: the bytes from which they are built, and which stand
 * for them in records. A definition is blocks, each a head followed by its series' identities. */
#ifndef JM_COLLECT_PUSH_SHAPES_H
#define JM_COLLECT_PUSH_SHAPES_H

#include "collect/push/names.h"

void jm_gw_put_block_head(struct jm_buffer *out, const char *name, const char *help,
                          enum jm_metric_type type, size_t series_count);

/* Gets a reference to the shape, or NULL for an empty definition. 0, -EBADMSG or -ENOMEM. */
int jm_gw_shape_get(struct jm_gateway *gateway, const struct jm_buffer *definition,
                    struct jm_gw_shape **out);
void jm_gw_shape_release(struct jm_gateway *gateway, struct jm_gw_shape *shape);

/* A shape in a record: its id, and its definition unless an earlier record has it. May be NULL. */
void jm_gw_put_shape(struct jm_buffer *out, const struct jm_gw_shape *shape, bool define);
int jm_gw_take_shape(struct jm_gateway *gateway, struct jm_gw_reader *in, struct jm_gw_shape **out);

/* NULL if absent. */
const struct jm_gw_block *jm_gw_shape_block(const struct jm_gw_shape *shape, const char *name);
bool jm_gw_block_has(const struct jm_gw_block *block, struct jm_gw_bytes labels);

#endif
