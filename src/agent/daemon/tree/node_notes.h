/* JM_NOTE_NODE: a member's view of its node, on its way to the root's roll.
 *
 * After the kind come the node's name; a count that differs between its daemon's starts, and one
 * that rises within a start; the number of figures and the figures; and the series, as sums. */
#ifndef JM_AGENT_DAEMON_TREE_NODE_NOTES_H
#define JM_AGENT_DAEMON_TREE_NODE_NOTES_H

#include "agent/daemon/tree/state.h"

#define JM_NODE_NOTE_SECONDS 10

struct jm_node_note {
    const char *name;
    uint64_t start, number;
    double figures[JM_FIGURE_COUNT];
    struct jm_span series;
};

/* Adds their feed to the tree. Release them with free(). NULL without memory. */
struct jm_node_notes *jm_node_notes_create(struct jm_tree *tree);

/* Has the next go at once, as for a root that may be new. */
void jm_node_notes_hurry(struct jm_node_notes *notes);

#endif
