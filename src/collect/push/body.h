/* From a parsed body to a shape and its values. */
#ifndef JM_COLLECT_PUSH_BODY_H
#define JM_COLLECT_PUSH_BODY_H

#include "collect/push/change.h"

/* Sorts and trims `families`, and gives the change its shape, values, natives and lines. The
 * values' offsets in the body are left in `scratch.places`. 0, -EBADMSG or -ENOMEM. */
int jm_gw_read_families(struct jm_gateway *gateway, const struct jm_push *push,
                        struct jm_families *families, struct jm_gw_change *change,
                        struct jm_error *err);

#endif
