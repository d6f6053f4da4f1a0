/* The gateway as a service: journalled, limited, and fed to the views. */
#ifndef JM_AGENT_DAEMON_PUSHES_H
#define JM_AGENT_DAEMON_PUSHES_H

#include "agent/daemon/daemon.h"
#include "collect/push/gateway.h"

/* Returns as jm_gateway_push() does. After 0, the push outlasts the process. */
int jm_pushes_apply(struct jm_pushes *pushes, const struct jm_push *push, struct jm_error *err);

/* For reading. */
struct jm_gateway *jm_pushes_gateway(struct jm_pushes *pushes);

#endif
