/* Synthetic checks of services, as a service. */
#ifndef JM_AGENT_DAEMON_PROBES_H
#define JM_AGENT_DAEMON_PROBES_H

#include "agent/daemon/probes/look.h"

/* The body of /api/v1/probes. */
struct json_object *jm_probes_json(const struct jm_probes *probes);

struct jm_looker *jm_probes_looker(struct jm_probes *probes);

#endif
