#include "tree/topology.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"

/* A parent that failed a child gets no new ones for this long. */
#define DOUBT_NS (30 * JM_NS_PER_SECOND)

struct node {
    struct jm_tree_node shown; /* First, so that a pointer to one is a pointer to the other. */
    char *address;
    uint64_t origin; /* 0 until it has joined. */
    int64_t silence_ns, doubted_until_ns;
    bool attached; /* It is among its parent's children. */
    bool moved;    /* It has yet to be told. */
    bool pinned;
    TAILQ_HEAD(, node) children;
    TAILQ_ENTRY(node) sibling;
    struct node *next; /* These two hold during a search. */
    size_t depth;
    char name[];
};

struct jm_topology {
    struct node **nodes;
    size_t count;
    struct jm_map by_name, by_origin;
    size_t fan_out;
};

static struct node *parent_of(const struct node *node)
{
    return (struct node *)node->shown.parent;
}

static struct node *find(const struct jm_topology *topology, const char *name)
{
    return jm_map_get(&topology->by_name, name, strlen(name));
}

static struct node *find_or_add(struct jm_topology *topology, const char *name)
{
    size_t length = strlen(name);
    struct node *node = find(topology, name);
    if (node || topology->count == JM_TREE_NODES_MAX ||
        !(node = calloc(1, sizeof *node + length + 1)))
        return node;
    node->shown =
        (struct jm_tree_node){.name = memcpy(node->name, name, length + 1), .address = ""};
    TAILQ_INIT(&node->children);
    struct node **slot = JM_ARRAY_PUSH(topology->nodes, topology->count);
    if (slot && jm_map_put(&topology->by_name, node->name, length, node) == 0)
        return *slot = node;
    topology->count -= slot != NULL;
    free(node);
    return NULL;
}

int jm_topology_create(const char *root_name, size_t fan_out, struct jm_topology **out)
{
    struct jm_topology *topology = calloc(1, sizeof *topology);
    struct node *root = topology ? find_or_add(topology, root_name) : NULL;
    if (!root) {
        jm_topology_destroy(topology);
        return -ENOMEM;
    }
    root->shown.up = true;
    topology->fan_out = fan_out;
    *out = topology;
    return 0;
}

void jm_topology_destroy(struct jm_topology *topology)
{
    if (!topology)
        return;
    for (size_t i = 0; i < topology->count; i++) {
        free(topology->nodes[i]->address);
        free(topology->nodes[i]);
    }
    free(topology->nodes);
    jm_map_free(&topology->by_name);
    jm_map_free(&topology->by_origin);
    free(topology);
}

void jm_topology_set_fan_out(struct jm_topology *topology, size_t fan_out)
{
    topology->fan_out = fan_out;
}

static void detach(struct node *node)
{
    if (node->attached) {
        TAILQ_REMOVE(&parent_of(node)->children, node, sibling);
        parent_of(node)->shown.child_count--;
    }
    node->attached = node->pinned = false;
}

static void attach(struct node *node, struct node *parent)
{
    detach(node);
    TAILQ_INSERT_TAIL(&parent->children, node, sibling);
    parent->shown.child_count++;
    node->shown.parent = &parent->shown;
    node->attached = true;
}

/* Whether `top` is the node, or is reached from it by going up. */
static bool hangs_from(const struct node *node, const struct node *top)
{
    while (node != top && node->attached)
        node = parent_of(node);
    return node == top;
}

struct survey {
    struct node *room;    /* The parent with room that is nearest the root. */
    struct node *deepest; /* Of those that may be moved. */
};

/* Breadth first, so it sees only the nodes that hang from the root. */
static struct survey search(const struct jm_topology *topology, int64_t now_ns, bool whole)
{
    struct survey found = {0};
    struct node *root = topology->nodes[0], *last = root, *child;
    root->next = NULL;
    for (struct node *node = root; node && (whole || !found.room); node = node->next) {
        if (!found.room && node->shown.child_count < topology->fan_out &&
            (node == root || (*node->shown.address && now_ns >= node->doubted_until_ns)))
            found.room = node;
        TAILQ_FOREACH(child, &node->children, sibling)
        {
            child->depth = node->depth + 1;
            child->next = NULL;
            last = last->next = child;
            found.deepest = child->pinned ? found.deepest : child;
        }
    }
    return found;
}

static struct node *best_parent(const struct jm_topology *topology, int64_t now_ns)
{
    struct node *room = search(topology, now_ns, false).room;
    return room ? room : topology->nodes[0];
}

static int identify(struct jm_topology *topology, const struct jm_join *join, struct node **out,
                    struct jm_error *err)
{
    struct node *named = find(topology, join->name);
    struct node *owner = jm_map_get(&topology->by_origin, &join->origin, sizeof join->origin);
    /* One at the same address is the same daemon, started again without its files. */
    if (named == topology->nodes[0] ||
        (named && named != owner && named->shown.up &&
         (!*join->address || strcmp(named->shown.address, join->address) != 0)))
        return jm_fail(err, -EEXIST, "another node is called %s; give this one its own --name",
                       join->name);
    if (owner && owner != named && owner->shown.up)
        return jm_fail(err, -EEXIST, "%s has a copy of the state of %s; remove it", join->name,
                       owner->name);
    struct node *node = *out = find_or_add(topology, join->name);
    if (!node && topology->count == JM_TREE_NODES_MAX)
        return jm_fail(err, -EDQUOT, "a tree has at most %d nodes", JM_TREE_NODES_MAX);
    if (!node || jm_set_text(&node->address, join->address) < 0)
        return jm_fail(err, -ENOMEM, "no memory for another node");
    node->shown.address = node->address;
    jm_map_remove(&topology->by_origin, &join->origin, sizeof join->origin);
    jm_map_remove(&topology->by_origin, &node->origin, sizeof node->origin);
    if (owner)
        owner->origin = 0;
    node->origin = join->origin;
    if (jm_map_put(&topology->by_origin, &node->origin, sizeof node->origin, node) < 0)
        return jm_fail(err, -ENOMEM, "no memory for another node");
    return 0;
}

int jm_topology_join(struct jm_topology *topology, int64_t now_ns, const struct jm_join *join,
                     struct jm_placement *out, struct jm_error *err)
{
    struct node *root = topology->nodes[0], *failed = find(topology, join->failed_parent), *node;
    int rc = identify(topology, join, &node, err);
    if (rc < 0)
        return rc;
    if (failed && failed != root)
        failed->doubted_until_ns = now_ns + DOUBT_NS;
    const struct node *parent = parent_of(node);
    if (!hangs_from(node, root) ||
        (parent != root && (parent == failed || !*parent->shown.address))) {
        detach(node);
        attach(node, best_parent(topology, now_ns));
    }
    node->moved = false;
    node->shown.up = true;
    node->shown.seen_ns = now_ns;
    node->silence_ns =
        3 * join->period_ns > JM_TREE_SILENCE_NS ? 3 * join->period_ns : JM_TREE_SILENCE_NS;
    *out = (struct jm_placement){node->shown.parent->name, node->shown.parent->address};
    return 0;
}

bool jm_topology_heard(struct jm_topology *topology, int64_t now_ns, uint64_t origin)
{
    struct node *node = jm_map_get(&topology->by_origin, &origin, sizeof origin);
    if (!node)
        return false;
    node->shown.up = true;
    node->shown.seen_ns = now_ns;
    return node->attached && !node->moved;
}

/* One whose parent has too many, and that could hang from `room`. */
static struct node *surplus_child(const struct jm_topology *topology, const struct node *room)
{
    struct node *best = NULL;
    for (size_t i = 1; i < topology->count; i++) {
        struct node *node = topology->nodes[i];
        if (node->attached && !node->pinned &&
            node->shown.parent->child_count > topology->fan_out && !hangs_from(room, node) &&
            (!best || node->shown.child_count < best->shown.child_count))
            best = node;
    }
    return best;
}

void jm_topology_tick(struct jm_topology *topology, int64_t now_ns)
{
    topology->nodes[0]->shown.seen_ns = now_ns;
    for (size_t i = 1; i < topology->count; i++) {
        struct node *node = topology->nodes[i];
        if (node->shown.up && now_ns - node->shown.seen_ns > node->silence_ns) {
            node->shown.up = false;
            detach(node);
        }
    }
    struct survey found = search(topology, now_ns, true);
    if (!found.room)
        return;
    struct node *mover = surplus_child(topology, found.room);
    if (!mover && found.deepest && found.deepest->depth > found.room->depth + 1)
        mover = found.deepest;
    if (mover) {
        attach(mover, found.room);
        mover->moved = true;
    }
}

struct jm_tree_node *jm_topology_remember(struct jm_topology *topology, const char *name,
                                          int64_t seen_ns)
{
    struct node *node = find_or_add(topology, name);
    if (node && !node->shown.up)
        node->shown.seen_ns = seen_ns;
    return (struct jm_tree_node *)node;
}

const struct jm_tree_node *jm_topology_suggest(struct jm_topology *topology, int64_t now_ns)
{
    return &best_parent(topology, now_ns)->shown;
}

int jm_topology_move(struct jm_topology *topology, const char *name, const char *parent_name,
                     struct jm_error *err)
{
    struct node *root = topology->nodes[0], *node = find(topology, name);
    struct node *parent = find(topology, parent_name);
    if (!node || !parent)
        return jm_fail(err, -ENOENT, "the tree has no node %.255s", node ? parent_name : name);
    if (!node->shown.up || !hangs_from(parent, root))
        return jm_fail(err, -EINVAL, "%s is down", node->shown.up ? parent_name : name);
    if (parent != root && !*parent->shown.address)
        return jm_fail(err, -EINVAL, "other nodes cannot reach %s", parent_name);
    if (hangs_from(parent, node))
        return jm_fail(err, -EINVAL, "%s would be its own ancestor", name);
    attach(node, parent);
    node->moved = node->pinned = true;
    return 0;
}

size_t jm_topology_count(const struct jm_topology *topology)
{
    return topology->count;
}

struct jm_tree_node *jm_topology_at(const struct jm_topology *topology, size_t index)
{
    return &topology->nodes[index]->shown;
}

struct jm_tree_node *jm_topology_find(const struct jm_topology *topology, const char *name)
{
    return (struct jm_tree_node *)find(topology, name);
}
