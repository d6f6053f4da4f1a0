/* The watcher of a Kubernetes cluster, as a service. */
#ifndef JM_AGENT_DAEMON_KUBERNETES_H
#define JM_AGENT_DAEMON_KUBERNETES_H

#include <json.h>

#include "agent/daemon/daemon.h"
#include "collect/kube/cluster.h"

/* The daemon's `kubernetes` is NULL unless it watches one. */
struct jm_kube *jm_kubernetes_cluster(struct jm_kubernetes *watcher);

/* Until it has first listed the cluster, or for a few seconds at most: the daemon has other work.
 */
bool jm_kubernetes_is_starting(const struct jm_kubernetes *watcher);

/* Adds `leader`, `synced`, `resources` and `troubles`. */
void jm_kubernetes_put_state(struct jm_kubernetes *watcher, struct json_object *value);

#endif
