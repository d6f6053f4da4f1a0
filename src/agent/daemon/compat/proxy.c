#include "agent/daemon/compat/proxy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/views.h"
#include "analysis/compat/proxy_names.h"
#include "base/clock.h"
#include "base/text.h"

#define SOURCE_PREFIX "jobmeter_node_"
#define SHORTEST_RATE_SECONDS 1.0

/* The node's counters at one time. */
struct mark {
    struct jm_series_set counters;
    double time;
};

/* Rates run from `older`. The marks move only when a client asks, so that no tick pays for them. */
struct jm_proxy {
    struct mark older, newer;
};

bool jm_proxy_is_node(const struct jm_daemon *daemon, const char *id)
{
    return jm_starts_with(id, JM_PROXY_NODE_PREFIX) &&
           strcmp(id + strlen(JM_PROXY_NODE_PREFIX), daemon->name) == 0;
}

/* Counters carry no time, but this gauge is sampled with them. */
static double sample_time(const struct jm_series_set *node)
{
    const struct jm_series *memory =
        jm_series_find(node, JM_GAUGE, "jobmeter_node_memory_available_bytes");
    return memory && memory->gauge.count > 0 ? memory->gauge.last_time : jm_unix_seconds();
}

static int move_marks(struct jm_proxy *proxy, const struct jm_series_set *node, double time)
{
    if (time >= proxy->newer.time && time - proxy->newer.time < SHORTEST_RATE_SECONDS)
        return 0;
    jm_series_set_free(&proxy->older.counters);
    proxy->older = proxy->newer;
    proxy->newer = (struct mark){.time = time};
    return jm_proxy_add_starting(&proxy->newer.counters, node, SOURCE_PREFIX);
}

static void keep_present(struct jm_series *series)
{
    struct jm_gauge was = series->gauge;
    if (series->kind != JM_GAUGE || was.count == 0)
        return;
    jm_series_reset(series);
    jm_gauge_observe(&series->gauge, was.last, was.last_time);
}

int jm_proxy_add_node(struct jm_daemon *daemon, struct jm_series_set *into)
{
    struct jm_proxy *proxy = daemon->proxy;
    struct jm_series_set node = {0};
    int rc = jm_views_add_node(daemon->views, &node);
    double time = sample_time(&node);
    if (rc == 0)
        rc = move_marks(proxy, &node, time);
    for (size_t i = 0; i < node.count; i++)
        keep_present(node.items[i]);
    struct jm_proxy_view view = {&node, true, &proxy->older.counters, time - proxy->older.time};
    if (rc == 0)
        rc = jm_proxy_translate(&view, into);
    jm_series_set_free(&node);
    return rc;
}

int jm_proxy_add_system(struct jm_daemon *daemon, struct jm_series_set *into)
{
    struct jm_series_set node = {0};
    int rc = jm_proxy_add_node(daemon, &node);
    if (rc == 0)
        rc = jm_proxy_add_starting(into, &node, "proxy_");
    jm_series_set_free(&node);
    return rc;
}

int jm_proxy_add_node_sources(struct jm_daemon *daemon, struct jm_series_set *into)
{
    struct jm_series_set node = {0};
    int rc = jm_views_add_node(daemon->views, &node);
    if (rc == 0)
        rc = jm_proxy_add_starting(into, &node, SOURCE_PREFIX);
    jm_series_set_free(&node);
    return rc;
}

/* To the proxy's clients, the keys that they wrote are counters. */
static int count_keys(struct jm_daemon *daemon, struct jm_series_set *main)
{
    struct jm_series_set keys = {0};
    int rc = jm_proxy_add_keys(daemon, &keys);
    for (size_t i = 0; i < keys.count && rc == 0; i++) {
        const struct jm_series *key = keys.items[i];
        struct jm_series *gauge = jm_series_find(main, JM_GAUGE, key->key);
        if (!gauge)
            continue;
        jm_series_reset(gauge);
        struct jm_series *counter = jm_series_get(main, JM_COUNTER, key->key, key->help);
        if (counter)
            counter->total += key->gauge.last;
        else
            rc = -ENOMEM;
    }
    jm_series_set_free(&keys);
    return rc;
}

int jm_proxy_add_main(struct jm_daemon *daemon, struct jm_series_set *into)
{
    struct jm_series_set main = {0};
    int rc = jm_views_add_main(daemon->views, &main);
    if (rc == 0 && (rc = count_keys(daemon, &main)) == 0)
        rc = jm_proxy_translate(&(struct jm_proxy_view){.series = &main}, into);
    jm_series_set_free(&main);
    return rc < 0 ? rc : jm_proxy_add_system(daemon, into);
}

int jm_proxy_add_main_aliases(struct jm_daemon *daemon, struct jm_series_set *into)
{
    struct jm_series_set main = {0};
    int rc = jm_views_add_main(daemon->views, &main);
    if (rc == 0)
        rc = jm_proxy_add_aliases(&main, into);
    jm_series_set_free(&main);
    return rc < 0 ? rc : jm_proxy_add_system(daemon, into);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_series_set node = {0};
    int rc = (daemon->proxy = calloc(1, sizeof *daemon->proxy)) ? 0 : -ENOMEM;
    if (rc == 0 && (rc = jm_views_add_node(daemon->views, &node)) == 0)
        rc = move_marks(daemon->proxy, &node, sample_time(&node));
    jm_series_set_free(&node);
    return rc < 0 ? jm_fail(err, rc, "no memory") : 0;
}

static bool stop(struct jm_daemon *daemon)
{
    if (daemon->proxy) {
        jm_series_set_free(&daemon->proxy->older.counters);
        jm_series_set_free(&daemon->proxy->newer.counters);
        free(daemon->proxy);
    }
    return true;
}

static const struct jm_setting settings[] = {
    {"proxy-names", JM_SETTING_SWITCH,
     .help = "add the Metric Proxy's names to the plain /metrics too"},
    {0},
};

const struct jm_service jm_service_proxy = {.settings = settings, .start = start, .stop = stop};
