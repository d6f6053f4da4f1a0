/* The daemon's HTTP server, as a service. */
#ifndef JM_AGENT_DAEMON_LISTENER_H
#define JM_AGENT_DAEMON_LISTENER_H

#include "agent/daemon/daemon.h"
#include "net/address.h"

/* Where it listens, with the port that it got. The host may be 0.0.0.0 or ::. */
const struct jm_address *jm_listener_address(const struct jm_listener *listener);

/* The same as http://HOST:PORT, or https. */
const char *jm_listener_url(const struct jm_listener *listener);

/* The first token that may do everything, or NULL. It lasts until the next reload. */
const char *jm_listener_token(const struct jm_listener *listener);

#endif
