/* `jobmeter serve`: services around one loop. Only the loop's thread touches any of this. */
#ifndef JM_AGENT_DAEMON_DAEMON_H
#define JM_AGENT_DAEMON_DAEMON_H

#include <limits.h>
#include <stdbool.h>

#include "agent/daemon/config.h"
#include "loop/queue.h"
#include "metrics/series.h"
#include "net/client.h"
#include "net/server.h"
#include "store/database.h"

/* They start and tick in this order, and stop in the opposite one. Each defines jm_service_NAME,
 * and keeps its state in the daemon's member by that name. */
#define JM_SERVICES(X) \
    X(self)            \
    X(views)           \
    X(outbox)          \
    X(catalogue)       \
    X(node_view)       \
    X(gpus)            \
    X(pods)            \
    X(observer)        \
    X(pushes)          \
    X(scrapes)         \
    X(tree)            \
    X(cluster)         \
    X(kubernetes)      \
    X(proxy)           \
    X(live_findings)   \
    X(alerts)          \
    X(probes)          \
    X(shipping)        \
    X(listener)

#define JM_NODE_NAME_SIZE 256

struct jm_daemon {
    struct jm_loop *loop;
    struct jm_config *config;
    const struct jm_config_source *config_source;
    const struct jm_route *const *routes; /* Ends with NULL. */
    char name[JM_NODE_NAME_SIZE];
    char state_dir[PATH_MAX];
    char node_dir[PATH_MAX]; /* STATE/nodes/NAME, which this daemon has locked. */
    double start_time;
    double period_seconds;
    double tick_seconds; /* Spent in all ticks. */
    uint64_t late_ticks;
    bool reload_failed;
    struct jm_http_client *client;
    struct jm_queue *database_queue;
    struct jm_queue *model_queue; /* For long arithmetic, which reads no file. */
#define X(name) struct jm_##name *(name);
    JM_SERVICES(X)
#undef X
};

/* Any member may be NULL. */
struct jm_service {
    const struct jm_setting *settings;
    const struct jm_setting *(*make_settings)(void); /* In place of those. */
    /* May block, since the loop does not run yet. A failure ends the daemon with that message. */
    int (*start)(struct jm_daemon *daemon, struct jm_error *err);
    /* After SIGHUP gave a good config. A failure is logged, and leaves the service as it was. */
    int (*reload)(struct jm_daemon *daemon, struct jm_error *err);
    /* Every period. */
    void (*tick)(struct jm_daemon *daemon, double now);
    /* Adds its jobmeter_daemon_* series, with jm_describe(). */
    void (*describe)(struct jm_daemon *daemon, struct jm_series_set *into);
    /* After SIGTERM: the loop runs on until this says yes, for two seconds at most. */
    bool (*may_stop)(struct jm_daemon *daemon);
    /* Saves what must last. The loop has stopped, and every service is still there. */
    void (*flush)(struct jm_daemon *daemon);
    /* Frees, also after a failed start. Every queue is idle at first. Returns false if one of its
     * own queues is stuck, after which nothing more is freed. */
    bool (*stop)(struct jm_daemon *daemon);
};

#define X(name) extern const struct jm_service jm_service_##name;
JM_SERVICES(X)
#undef X

/* Every service's settings; ends with NULL. */
const struct jm_setting *const *jm_daemon_settings(void);

/* Serves until SIGTERM or SIGINT. -EINVAL is wrong use. */
int jm_daemon_run(const struct jm_config_source *source, const struct jm_route *const *routes,
                  struct jm_error *err);

/* Has the next tick come after this delay, and later ones in step with it. */
void jm_daemon_shift_ticks(struct jm_daemon *daemon, int64_t delay_ns);

/* Adds the daemon's series about itself. */
void jm_daemon_describe(struct jm_daemon *daemon, struct jm_series_set *into);

/* Sets one series: a counter if its name ends in _total, else a gauge. Leaves out NAN. */
void jm_describe(struct jm_series_set *into, const char *key, const char *help, double value);

#endif
