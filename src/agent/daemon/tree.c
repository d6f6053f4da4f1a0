/* The tree as a service: its settings, and which side of it a message or a tick is for. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/daemon/tree/hub.h"
#include "agent/daemon/tree/links.h"
#include "agent/daemon/tree/nodes.h"
#include "agent/daemon/tree/roll.h"
#include "agent/daemon/tree/uplink.h"
#include "agent/daemon/views.h"
#include "base/array.h"
#include "loop/log.h"

static int check_address(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    char address[JM_TREE_ADDRESS_MAX + 1];
    return jm_tree_address_parse(value->text, address, err);
}

static int check_readable(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    return access(value->text, R_OK) < 0 ? jm_fail_errno(err, "cannot read %s", value->text) : 0;
}

static const struct jm_setting settings[] = {
    {"join", JM_SETTING_TEXT, "URL", .help = "send this node's jobs to the tree of that root",
     .fixed = true, .check = check_address},
    {"advertise", JM_SETTING_TEXT, "URL", .help = "where other nodes reach this one", .fixed = true,
     .check = check_address},
    {"tls-ca", JM_SETTING_TEXT, "FILE", .help = "trust these authorities for the tree's links",
     .check = check_readable},
    {"fan-out", JM_SETTING_COUNT, NULL, "16", "on the root: the most children of a node", .min = 2,
     .max = JM_TREE_NODES_MAX},
    {0},
};

const char *jm_tree_channel_name(enum jm_tree_channel channel)
{
    return channel == JM_TREE_SUMS ? "sums" : channel == JM_TREE_NOTES ? "notes" : "join";
}

void jm_tree_wake_at(struct jm_watch *timer, int64_t time_ns)
{
    int64_t delay_ns = time_ns - jm_monotonic_ns();
    jm_timer_set(timer, time_ns == INT64_MAX ? -1 : delay_ns > 0 ? delay_ns : 0);
}

void jm_tree_reply(void *context, void *asker, struct jm_span message)
{
    (void)context;
    struct jm_buffer body = {.failed = message.size == 0};
    jm_buffer_append(&body, message.data, message.size);
    jm_reply(asker, 200, JM_TREE_TYPE, &body);
}

bool jm_tree_is_member(const struct jm_tree *tree)
{
    return tree->daemon->outbox != NULL;
}

bool jm_tree_has_parent(const struct jm_tree *tree)
{
    return tree->uplink && jm_uplink_parent(tree->uplink);
}

struct jm_topology *jm_tree_topology(struct jm_tree *tree)
{
    return tree->hub ? jm_hub_topology(tree->hub) : NULL;
}

struct jm_totals *jm_tree_totals(struct jm_tree *tree)
{
    return tree->hub ? jm_hub_totals(tree->hub) : NULL;
}

void jm_tree_follow_jobs(struct jm_tree *tree,
                         void (*changed)(void *context, struct jm_cluster_job *job), void *context)
{
    tree->job_changed = changed;
    tree->job_context = context;
    if (tree->hub)
        jm_totals_each_job(jm_hub_totals(tree->hub), changed, context);
}

int jm_tree_add_note_feed(struct jm_tree *tree, const struct jm_note_feed *feed)
{
    const struct jm_note_feed **added = JM_ARRAY_PUSH(tree->feeds, tree->feed_count);
    if (!added)
        return -ENOMEM;
    *added = feed;
    return 0;
}

const char *jm_tree_root_url(const struct jm_tree *tree)
{
    return tree->uplink ? jm_uplink_root(tree->uplink) : NULL;
}

int jm_tree_ask_root(struct jm_tree *tree, const char *path,
                     void (*done)(void *context, struct jm_response *response), void *context)
{
    struct jm_buffer url = {0};
    jm_buffer_printf(&url, "%s%s", jm_uplink_root(tree->uplink), path);
    struct jm_fetch fetch = jm_tree_links_fetch(jm_uplink_links(tree->uplink), url.data);
    bool started = !url.failed && jm_http_start(tree->daemon->client, &fetch, done, context);
    jm_buffer_free(&url);
    return started ? 0 : -ENOMEM;
}

int jm_tree_become_root(struct jm_tree *tree, struct jm_error *err)
{
    int rc = tree->hub ? 0 : jm_hub_create(tree, &tree->hub, err);
    if (rc == 0 && !tree->roll)
        rc = jm_roll_create(tree, jm_hub_topology(tree->hub), &tree->roll, err);
    return rc;
}

static int add_total(void *context, struct jm_series_set *into)
{
    const struct jm_totals *totals = jm_tree_totals(context);
    return totals ? jm_series_set_merge(into, jm_totals_sum(totals)) : 0;
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_tree *tree = daemon->tree = calloc(1, sizeof *tree);
    if (!tree)
        return jm_fail(err, -ENOMEM, "no memory for a tree");
    tree->daemon = daemon;
    tree->feed = (struct jm_feed){.add_total = add_total, .context = tree};
    if (!(tree->node_notes = jm_node_notes_create(tree)) ||
        jm_views_add_feed(daemon->views, &tree->feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory for a tree");
    /* The CPUs' share counts from here. */
    struct jm_series_set view = {0};
    jm_figures_read(daemon, &tree->cpu, &view, (double[JM_FIGURE_COUNT]){0});
    jm_series_set_free(&view);
    return !jm_tree_is_member(tree) && jm_hub_is_stored(daemon) ? jm_tree_become_root(tree, err)
                                                                : 0;
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    (void)err;
    struct jm_topology *topology = jm_tree_topology(daemon->tree);
    if (topology)
        jm_topology_set_fan_out(topology, (size_t)jm_config_number(daemon->config, "fan-out"));
    return 0;
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    struct jm_tree *tree = daemon->tree;
    jm_views_tell_parts(daemon->views);
    if (jm_tree_is_member(tree) && !tree->uplink && !(tree->uplink = jm_uplink_create(tree)))
        jm_log_rarely("no memory to join the tree");
    if (tree->uplink)
        jm_uplink_tick(tree->uplink);
    if (tree->roll) {
        jm_hub_tick(tree->hub);
        jm_roll_tick(tree->roll);
    }
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    struct jm_tree *tree = daemon->tree;
    if (!tree || (!tree->uplink && !tree->roll))
        return;
    for (enum jm_tree_channel channel = 0; channel <= JM_TREE_JOIN; channel++) {
        char key[80];
        snprintf(key, sizeof key, "jobmeter_daemon_tree_received_total{kind=\"%s\"}",
                 jm_tree_channel_name(channel));
        jm_describe(into, key, "Messages from other nodes", (double)tree->received[channel]);
    }
    jm_describe(into, "jobmeter_daemon_tree_received_bytes_total",
                "Bytes of messages from other nodes", (double)tree->received_bytes);
    jm_describe(into, "jobmeter_daemon_tree_refused_total", "Messages that were not taken",
                (double)tree->refused);
    if (tree->uplink) {
        jm_uplink_describe(tree->uplink, into);
    } else {
        jm_hub_describe(tree->hub, into);
        jm_nodes_describe(tree, into);
    }
}

/* What has not arrived would otherwise wait until this daemon starts again. */
static bool may_stop(struct jm_daemon *daemon)
{
    struct jm_tree *tree = daemon->tree;
    if (!jm_tree_has_parent(tree))
        return true;
    if (!tree->leaving) {
        tree->leaving = true;
        jm_daemon_shift_ticks(daemon, 0);
        return false;
    }
    jm_views_tell_parts(daemon->views);
    jm_uplink_tick(tree->uplink);
    return !jm_uplink_is_delivering(tree->uplink);
}

/* Children are answered while the listener still has their requests. */
static void flush(struct jm_daemon *daemon)
{
    struct jm_tree *tree = daemon->tree;
    tree->stopping = true;
    jm_uplink_destroy(tree->uplink);
    tree->uplink = NULL;
    if (tree->hub)
        jm_hub_close(tree->hub);
    if (tree->roll)
        jm_roll_flush(tree->roll);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_tree *tree = daemon->tree;
    if (!tree)
        return true;
    if (!jm_roll_destroy(tree->roll) || !jm_hub_destroy(tree->hub))
        return false;
    free(tree->node_notes);
    free(tree->feeds);
    free(tree);
    daemon->tree = NULL;
    return true;
}

const struct jm_service jm_service_tree = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .describe = describe,
    .may_stop = may_stop,
    .flush = flush,
    .stop = stop,
};
