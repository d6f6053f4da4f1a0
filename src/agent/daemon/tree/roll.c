#include "agent/daemon/tree/roll.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/tree/nodes.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/json.h"
#include "loop/log.h"
#include "store/node_list.h"

#define PATIENCE_NS (5 * JM_NS_PER_SECOND)
/* Listing the nodes takes at most this small a share of the loop. */
#define REST_FACTOR 200
/* More comings and goings than this in a tick are logged as one line. */
#define NAMES_LOGGED_MAX 4

struct jm_roll {
    struct jm_tree *tree;
    struct jm_topology *topology;
    struct jm_queue *queue;
    struct jm_buffer text; /* The worker's while it is saving. */
    bool saving;
    uint64_t saved_shape;
    int64_t rested_ns, due_ns;
};

static struct jm_node_entry *entry_of(struct jm_tree_node *node)
{
    struct jm_node_entry *entry = node ? node->user : NULL;
    if (entry || !node || !(entry = node->user = calloc(1, sizeof *entry)))
        return entry;
    entry->last_seen = NAN;
    for (size_t i = 0; i < JM_FIGURE_COUNT; i++)
        entry->figures[i] = NAN;
    return entry;
}

static void add_point(struct jm_node_entry *entry)
{
    if (entry->point_count == JM_HISTORY_POINTS)
        memmove(entry->points, entry->points + 1, --entry->point_count * sizeof *entry->points);
    struct jm_node_point *point = JM_ARRAY_PUSH(entry->points, entry->point_count);
    if (!point)
        return;
    point->time = entry->note_time;
    for (size_t i = 0; i < JM_FIGURE_COUNT; i++)
        point->figures[i] = fabs(entry->figures[i]) < 1e38 ? (float)entry->figures[i] : NAN;
}

void jm_roll_take_note(struct jm_roll *roll, const struct jm_node_note *note)
{
    struct jm_tree_node *node = jm_topology_find(roll->topology, note->name);
    struct jm_node_entry *entry = node && node->parent ? entry_of(node) : NULL;
    if (!entry || (entry->start == note->start && entry->number >= note->number))
        return;
    if (entry->note_time == 0)
        roll->due_ns = 0;
    entry->start = note->start;
    entry->number = note->number;
    entry->note_time = fmax(entry->note_time, jm_unix_seconds());
    memcpy(entry->figures, note->figures, sizeof entry->figures);
    jm_buffer_free(&entry->series);
    jm_buffer_append(&entry->series, note->series.data, note->series.size);
    add_point(entry);
}

static void write_list(void *context)
{
    const struct jm_roll *roll = context;
    struct jm_error err;
    if (jm_node_list_write(roll->tree->daemon->node_dir, &roll->text, &err) < 0)
        jm_log_rarely("%s", err.message);
}

static void written(void *context)
{
    struct jm_roll *roll = context;
    jm_buffer_free(&roll->text);
    roll->saving = false;
}

static void save(struct jm_roll *roll)
{
    int64_t start_ns = jm_monotonic_ns();
    jm_node_list_encode(jm_nodes_json(roll->tree, NULL), &roll->text);
    roll->saving = true;
    if (roll->text.failed || jm_queue_submit(roll->queue, write_list, written, roll) < 0)
        written(roll);
    roll->rested_ns = start_ns + REST_FACTOR * (jm_monotonic_ns() - start_ns);
    roll->due_ns = start_ns + JM_NODE_NOTE_SECONDS * JM_NS_PER_SECOND;
}

void jm_roll_tick(struct jm_roll *roll)
{
    size_t changes = 0, up = 1, count = jm_topology_count(roll->topology);
    uint64_t shape = 0;
    for (size_t i = 1; i < count; i++) {
        struct jm_tree_node *node = jm_topology_at(roll->topology, i);
        struct jm_node_entry *entry = entry_of(node);
        shape = 31 * shape + (uintptr_t)node->parent + node->up;
        up += node->up;
        if (!entry || entry->was_up == node->up)
            continue;
        entry->was_up = node->up;
        if (++changes <= NAMES_LOGGED_MAX)
            jm_log(node->up ? "the node %s is up" : "the node %s is down: it has gone silent",
                   node->name);
    }
    if (changes > NAMES_LOGGED_MAX)
        jm_log("%zu more nodes came or went; %zu of %zu are up", changes - NAMES_LOGGED_MAX, up,
               count);
    int64_t now_ns = jm_monotonic_ns();
    if (roll->saving || now_ns < roll->rested_ns ||
        (shape == roll->saved_shape && now_ns < roll->due_ns))
        return;
    roll->saved_shape = shape;
    save(roll);
}

void jm_roll_flush(struct jm_roll *roll)
{
    if (jm_queue_drain(roll->queue, PATIENCE_NS))
        save(roll);
}

static void remember(struct jm_roll *roll, struct json_object *known)
{
    const char *name = jm_json_text(known, "name");
    if (!name || strlen(name) > JM_TREE_NAME_MAX || jm_topology_find(roll->topology, name))
        return;
    struct jm_node_entry *entry = entry_of(jm_topology_remember(roll->topology, name, 0));
    if (!entry)
        return;
    jm_set_text(&entry->parent, jm_json_text(known, "parent"));
    entry->last_seen = jm_json_number(known, "last_seen");
    for (size_t i = 0; i < JM_FIGURE_COUNT; i++)
        entry->figures[i] = jm_json_number(known, jm_figure_names[i]);
}

int jm_roll_create(struct jm_tree *tree, struct jm_topology *topology, struct jm_roll **out,
                   struct jm_error *err)
{
    struct jm_roll *roll = calloc(1, sizeof *roll);
    if (!roll || jm_queue_create(tree->daemon->loop, "nodes", 1, &roll->queue) < 0) {
        free(roll);
        return jm_fail(err, -ENOMEM, "no memory for a tree");
    }
    roll->tree = tree;
    roll->topology = topology;
    struct json_object *list = NULL;
    int rc = jm_node_list_read(tree->daemon->node_dir, &list, err);
    if (rc == -ENOTSUP) {
        jm_roll_destroy(roll);
        return rc;
    }
    if (rc < 0 && rc != -ENOENT)
        jm_log("%s; nodes are listed as they join", err->message);
    struct json_object *nodes = jm_json_get(list, "nodes");
    for (size_t i = 0; i < jm_json_length(nodes); i++)
        remember(roll, jm_json_at(nodes, i));
    json_object_put(list);
    *out = roll;
    return 0;
}

bool jm_roll_destroy(struct jm_roll *roll)
{
    if (!roll)
        return true;
    if (!jm_queue_destroy(roll->queue))
        return false;
    for (size_t i = 0; i < jm_topology_count(roll->topology); i++) {
        struct jm_node_entry *entry = jm_topology_at(roll->topology, i)->user;
        if (entry) {
            jm_buffer_free(&entry->series);
            free(entry->points);
            free(entry->parent);
        }
        free(entry);
    }
    free(roll);
    return true;
}
