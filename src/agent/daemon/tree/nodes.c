#include "agent/daemon/tree/nodes.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/listener.h"
#include "agent/daemon/tree/roll.h"
#include "agent/daemon/tree/uplink.h"
#include "base/text.h"
#include "formats/json.h"
#include "tree/sums.h"

/* A history shows a gap where notes were this far apart. */
#define GAP_SECONDS (2.5 * JM_NODE_NOTE_SECONDS)

struct row {
    const char *name, *parent, *url;
    bool up;
    double last_seen;
    const double *figures;
};

static void put_row(struct json_object *nodes, struct row row)
{
    struct json_object *node = jm_json_put_object(nodes, NULL);
    jm_json_put_text(node, "name", row.name);
    if (row.parent)
        jm_json_put_text(node, "parent", row.parent);
    else if (node)
        json_object_object_add(node, "parent", NULL);
    jm_json_put(node, "up", json_object_new_boolean(row.up));
    jm_json_put(node, "stale", json_object_new_boolean(!row.up));
    jm_json_put_seconds(node, "last_seen", row.last_seen);
    jm_json_put_text(node, "url", *row.url ? row.url : NULL);
    for (size_t i = 0; row.figures && i < JM_FIGURE_COUNT; i++)
        jm_json_put_number(node, jm_figure_names[i], round(row.figures[i] * 1e4) / 1e4);
}

static void put_own(struct jm_tree *tree, struct json_object *nodes, double now)
{
    struct jm_daemon *daemon = tree->daemon;
    struct jm_series_set view = {0};
    double figures[JM_FIGURE_COUNT];
    jm_figures_read(daemon, &tree->cpu, &view, figures);
    jm_series_set_free(&view);
    const char *parent = tree->uplink ? jm_uplink_parent(tree->uplink) : NULL;
    put_row(nodes, (struct row){daemon->name, parent, jm_listener_url(daemon->listener), true, now,
                                figures});
}

static bool is_chosen(const struct jm_node_choice *choice, const struct jm_tree_node *node)
{
    return !(node->up ? choice->only_down : choice->only_up) &&
           (!choice->name || strcmp(node->name, choice->name) == 0) &&
           (!choice->part_of_name || strcasestr(node->name, choice->part_of_name));
}

struct json_object *jm_nodes_json(struct jm_tree *tree, const struct jm_node_choice *choice)
{
    struct json_object *list = json_object_new_object(), *nodes = jm_json_put_array(list, "nodes");
    const struct jm_topology *topology = jm_tree_topology(tree);
    int64_t now_ns = jm_monotonic_ns();
    double now = jm_unix_seconds();
    put_own(tree, nodes, now);
    size_t count = topology ? jm_topology_count(topology) : 1, up = 1, chosen = 1;
    for (size_t i = 1; i < count; i++) {
        const struct jm_tree_node *node = jm_topology_at(topology, i);
        up += node->up;
        if (choice && (!is_chosen(choice, node) || ++chosen > choice->limit))
            continue;
        const struct jm_node_entry *entry = node->user;
        struct row row = {node->name, tree->daemon->name,           node->address, node->up,
                          NAN,        entry ? entry->figures : NULL};
        if (node->parent) {
            row.parent = node->parent->name;
            row.last_seen = now - (double)(now_ns - node->seen_ns) / 1e9;
        } else if (entry) {
            row.parent = entry->parent ? entry->parent : row.parent;
            row.last_seen = entry->last_seen;
        }
        put_row(nodes, row);
    }
    if (choice) {
        jm_json_put_number(list, "total", (double)count);
        jm_json_put_number(list, "up", (double)up);
        jm_json_put_number(list, "left_out", (double)(chosen - jm_json_length(nodes)));
    }
    if (tree->uplink)
        jm_json_put_text(list, "root_url", jm_uplink_root(tree->uplink));
    return list;
}

static const struct jm_node_entry *find_entry(struct jm_tree *tree, const char *name)
{
    static const struct jm_node_entry nothing;
    const struct jm_topology *topology = jm_tree_topology(tree);
    const struct jm_tree_node *node = topology ? jm_topology_find(topology, name) : NULL;
    return !node ? NULL : node->user ? node->user : &nothing;
}

int jm_nodes_add_view(struct jm_tree *tree, const char *name, struct jm_series_set *into)
{
    const struct jm_node_entry *entry = find_entry(tree, name);
    if (!entry || entry->note_time == 0)
        return entry ? -ENODATA : -ENOENT;
    int rc = entry->series.failed
                 ? -ENOMEM
                 : jm_series_set_add_sums(into, jm_span_of(&entry->series), entry->note_time);
    jm_describe(into, "jobmeter_node_up", "1 while the root hears from the node",
                jm_topology_find(jm_tree_topology(tree), name)->up);
    return rc;
}

int jm_nodes_list_traces(struct jm_tree *tree, const char *name, struct jm_series_set *into)
{
    if (!find_entry(tree, name))
        return -ENOENT;
    for (size_t i = 0; i < JM_FIGURE_COUNT; i++) {
        char key[64];
        snprintf(key, sizeof key, JM_FIGURE_PREFIX "%s", jm_figure_names[i]);
        if (!jm_series_get(into, JM_GAUGE, key, NULL))
            return -ENOMEM;
    }
    return 0;
}

static size_t figure_of(const char *metric)
{
    size_t i = jm_starts_with(metric, JM_FIGURE_PREFIX) ? 0 : JM_FIGURE_COUNT;
    while (i < JM_FIGURE_COUNT &&
           strcmp(metric + strlen(JM_FIGURE_PREFIX), jm_figure_names[i]) != 0)
        i++;
    return i;
}

int jm_nodes_read_trace(struct jm_tree *tree, const char *name, const char *metric,
                        struct jm_trace_curve *out)
{
    const struct jm_node_entry *entry = find_entry(tree, name);
    size_t figure = figure_of(metric);
    if (!entry || figure == JM_FIGURE_COUNT)
        return entry ? -ENODATA : -ENOENT;
    *out = (struct jm_trace_curve){true, JM_NODE_NOTE_SECONDS,
                                   calloc(2 * entry->point_count + 1, sizeof *out->points), 0};
    if (!out->points)
        return -ENOMEM;
    for (size_t i = 0; i < entry->point_count; i++) {
        const struct jm_node_point *point = &entry->points[i];
        if (i > 0 && point->time - point[-1].time > GAP_SECONDS)
            out->points[out->count++] =
                (struct jm_trace_point){point[-1].time + JM_NODE_NOTE_SECONDS, NAN, NAN, NAN};
        double value = round(point->figures[figure] * 1e4) / 1e4;
        out->points[out->count++] = (struct jm_trace_point){point->time, value, value, value};
    }
    return 0;
}

void jm_nodes_describe(struct jm_tree *tree, struct jm_series_set *into)
{
    const struct jm_topology *topology = jm_tree_topology(tree);
    struct jm_buffer key = {0};
    for (size_t i = 0; i < jm_topology_count(topology); i++) {
        const struct jm_tree_node *node = jm_topology_at(topology, i);
        jm_buffer_truncate(&key, 0);
        jm_buffer_add(&key, "jobmeter_node_up{node=\"");
        jm_add_label_value(&key, node->name);
        jm_buffer_add(&key, "\"}");
        if (!key.failed)
            jm_describe(into, key.data, "1 while the root hears from the node", node->up);
    }
    jm_buffer_free(&key);
}
