/* Turns a push of deltas into one of totals. */
#ifndef JM_COLLECT_PUSH_DELTAS_H
#define JM_COLLECT_PUSH_DELTAS_H

#include "collect/push/change.h"

/* Fails with -EBADMSG for what cannot be added. */
int jm_gw_check_deltas(const struct jm_gw_change *change, struct jm_error *err);

/* Each of the change's families becomes what the group has of it, with the deltas added. The change
 * has passed both checks. 0 or -ENOMEM. */
int jm_gw_add_deltas(struct jm_gateway *gateway, struct jm_gw_change *change);

#endif
