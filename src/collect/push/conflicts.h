/* Whether the groups would still make one valid exposition after a change. The cost grows with the
 * push, and with the sets of names in its job's keys, but not with the number of groups. */
#ifndef JM_COLLECT_PUSH_CONFLICTS_H
#define JM_COLLECT_PUSH_CONFLICTS_H

#include "collect/push/change.h"

/* A new group's time gauges must differ from the others'. 0, -EBADMSG or -ENOMEM. */
int jm_gw_check_key(struct jm_gateway *gateway, struct jm_gw_bytes key, struct jm_error *err);
int jm_gw_check_conflicts(struct jm_gateway *gateway, const struct jm_gw_change *change,
                          struct jm_error *err);

#endif
