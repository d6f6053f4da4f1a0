/* The daemon's views as the Metric Proxy's clients expect them, and the keys that they write. */
#ifndef JM_AGENT_DAEMON_COMPAT_PROXY_H
#define JM_AGENT_DAEMON_COMPAT_PROXY_H

#include "agent/daemon/daemon.h"

/* Whether `id` is the proxy's name for this node's view. */
bool jm_proxy_is_node(const struct jm_daemon *daemon, const char *id);

/* Each adds series under the proxy's names, and returns 0 or -ENOMEM. A gauge of the node holds its
 * present value alone. */
int jm_proxy_add_node(struct jm_daemon *daemon, struct jm_series_set *into);
int jm_proxy_add_main(struct jm_daemon *daemon, struct jm_series_set *into);
/* Only what has a name of the proxy's own: main's series, and the node's. */
int jm_proxy_add_main_aliases(struct jm_daemon *daemon, struct jm_series_set *into);
/* Only the node's proxy_* series. */
int jm_proxy_add_system(struct jm_daemon *daemon, struct jm_series_set *into);

/* Merges the native series that those are made from. */
int jm_proxy_add_node_sources(struct jm_daemon *daemon, struct jm_series_set *into);

enum jm_proxy_write {
    JM_PROXY_DECLARE,
    JM_PROXY_SET,
    JM_PROXY_ADD,
};

/* Writes a key of `main`, as a push. `key` is canonical, and `help` may be NULL. Fails with -ENOENT
 * for a key that was not declared, or as jm_pushes_apply() does. */
int jm_proxy_write(struct jm_daemon *daemon, enum jm_proxy_write verb, const char *key,
                   const char *help, double value, struct jm_error *err);

/* The `job` of the pushed group that holds those keys. The views have no such job. */
#define JM_PROXY_KEYS_JOB "jobmeter_proxy_keys"

/* Merges them, as gauges, since /set may lower one. 0 or -ENOMEM. */
int jm_proxy_add_keys(struct jm_daemon *daemon, struct jm_series_set *into);

#endif
