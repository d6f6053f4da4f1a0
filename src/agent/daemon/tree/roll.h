/* What the root knows of each node beyond the topology: its last view, and a history of its
 * figures. It keeps the list of nodes in store/node_list.h's file, for the next root and for
 * commands. */
#ifndef JM_AGENT_DAEMON_TREE_ROLL_H
#define JM_AGENT_DAEMON_TREE_ROLL_H

#include "agent/daemon/tree/node_notes.h"

#define JM_HISTORY_POINTS 180

struct jm_node_point {
    double time;
    float figures[JM_FIGURE_COUNT];
};

/* The `user` of a node of the topology, unless memory ran out. The root has none. */
struct jm_node_entry {
    bool was_up;
    char *parent;     /* The last that an earlier root knew, or NULL. */
    double last_seen; /* The same. */
    uint64_t start, number;
    double figures[JM_FIGURE_COUNT];
    struct jm_buffer series; /* Encoded. */
    double note_time;        /* 0 before the first. */
    struct jm_node_point *points;
    size_t point_count;
};

/* Adds the nodes that an earlier root knew to the topology, which outlasts it. May block. */
int jm_roll_create(struct jm_tree *tree, struct jm_topology *topology, struct jm_roll **out,
                   struct jm_error *err);
/* False if the disk is stuck. Accepts NULL. */
bool jm_roll_destroy(struct jm_roll *roll);

/* Logs who has come and gone, and stores the list when that is due. */
void jm_roll_tick(struct jm_roll *roll);
/* Stores it before the daemon stops. */
void jm_roll_flush(struct jm_roll *roll);

void jm_roll_take_note(struct jm_roll *roll, const struct jm_node_note *note);

#endif
