/* The root's picture of its tree: who is in it, who is up, and whose parent is who. It is rebuilt
 * from joins after a restart. Times are of one monotonic clock. */
#ifndef JM_TREE_TOPOLOGY_H
#define JM_TREE_TOPOLOGY_H

#include "tree/messages.h"

#define JM_TREE_NODES_MAX 100000

/* A node is down after this much silence, or three of its periods if that is longer. */
#define JM_TREE_SILENCE_NS (5 * JM_NS_PER_SECOND)

/* It stays in place as long as the topology. */
struct jm_tree_node {
    const char *name;
    const char *address;
    const struct jm_tree_node *parent; /* Its last, if it is down. NULL for the root. */
    size_t child_count;
    bool up;
    int64_t seen_ns;
    void *user; /* The caller's; NULL at first. */
};

struct jm_topology;

/* 0 or -ENOMEM. */
int jm_topology_create(const char *root_name, size_t fan_out, struct jm_topology **out);
void jm_topology_destroy(struct jm_topology *topology);
/* Nodes are moved to fit it, one each tick. */
void jm_topology_set_fan_out(struct jm_topology *topology, size_t fan_out);

/* Gives the node a parent: the one that it has if that will do, else the one with room that is
 * nearest the root, else the root. Fails with -EEXIST if another node that is up has its name or
 * its origin, -EDQUOT or -ENOMEM. */
int jm_topology_join(struct jm_topology *topology, int64_t now_ns, const struct jm_join *join,
                     struct jm_placement *out, struct jm_error *err);

/* Notes that the origin is alive. False if it must join again. */
bool jm_topology_heard(struct jm_topology *topology, int64_t now_ns, uint64_t origin);

/* Marks silent nodes as down, and moves one node if that makes the tree flatter. */
void jm_topology_tick(struct jm_topology *topology, int64_t now_ns);

/* Lists a node that an earlier root knew, as down. NULL without memory or room. */
struct jm_tree_node *jm_topology_remember(struct jm_topology *topology, const char *name,
                                          int64_t seen_ns);

/* The parent that a new node would get. */
const struct jm_tree_node *jm_topology_suggest(struct jm_topology *topology, int64_t now_ns);

/* Moves a node, which then stays while its parent does. Fails with -ENOENT, or -EINVAL if either is
 * down, the parent cannot have children, or it would make a loop. */
int jm_topology_move(struct jm_topology *topology, const char *name, const char *parent_name,
                     struct jm_error *err);

/* The root is the first, and the others follow as they became known. */
size_t jm_topology_count(const struct jm_topology *topology);
struct jm_tree_node *jm_topology_at(const struct jm_topology *topology, size_t index);
struct jm_tree_node *jm_topology_find(const struct jm_topology *topology, const char *name);

#endif
