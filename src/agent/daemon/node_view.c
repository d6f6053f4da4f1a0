/* This node's collectors, sampled every period. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/daemon/views.h"
#include "base/clock.h"
#include "collect/node.h"

struct jm_node_view {
    struct jm_series_set series;
    struct jm_node *node;
    struct jm_feed feed;
};

static int add_node(void *context, struct jm_series_set *into)
{
    const struct jm_node_view *view = context;
    return jm_series_set_merge(into, &view->series);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_node_view *view = daemon->node_view = calloc(1, sizeof *view);
    if (!view || jm_node_create(JM_SYSTEM_ROOTS, &view->series, &view->node) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    view->feed = (struct jm_feed){.add_node = add_node, .context = view};
    if (jm_views_add_feed(daemon->views, &view->feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    /* The views tick before this service, and trace what it has. */
    jm_node_sample(view->node, jm_unix_seconds(), false);
    return 0;
}

static void tick(struct jm_daemon *daemon, double now)
{
    jm_node_sample(daemon->node_view->node, now, false);
}

/* What this node does not have, or the user excluded, is neither up nor down. */
static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    for (size_t i = 0; i < jm_node_collector_count(); i++) {
        struct jm_collector_status status = jm_node_status(daemon->node_view->node, i);
        if (status.code == -ENODEV || status.code == -ECANCELED)
            continue;
        char key[128];
        snprintf(key, sizeof key, "jobmeter_daemon_collector_up{collector=\"%s\"}", status.name);
        jm_describe(into, key, "1 while the node's collector works",
                    status.code == 0 || status.partial);
    }
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_node_view *view = daemon->node_view;
    if (view) {
        jm_node_destroy(view->node);
        jm_series_set_free(&view->series);
        free(view);
    }
    return true;
}

const struct jm_service jm_service_node_view = {
    .start = start,
    .tick = tick,
    .describe = describe,
    .stop = stop,
};
