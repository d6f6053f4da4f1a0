/* A look at this node for a probe, here or on another daemon: some services, and the GPUs. */
#ifndef JM_AGENT_DAEMON_PROBES_LOOK_H
#define JM_AGENT_DAEMON_PROBES_LOOK_H

#include "agent/daemon/daemon.h"
#include "analysis/probes/diagnosis.h"

struct jm_look_order {
    int ports[JM_PROBE_PLACES_MAX];
    size_t port_count;
    bool rivals; /* Also find who takes their CPU time. */
};

/* Takes over the look, which is NULL without memory. */
typedef void jm_looked(void *context, struct json_object *look);

struct jm_looker;
struct jm_pending_look;

/* Starts no thread before the first look. NULL without memory. */
struct jm_looker *jm_looker_create(struct jm_daemon *daemon);
/* False if a look is stuck. Accepts NULL. */
bool jm_looker_destroy(struct jm_looker *looker);

/* `done` is called once, later. NULL if too many wait. */
struct jm_pending_look *jm_look_start(struct jm_looker *looker, const struct jm_look_order *order,
                                      jm_looked *done, void *context);
/* `done` is then not called. Accepts NULL. */
void jm_look_cancel(struct jm_pending_look *pending);

#endif
