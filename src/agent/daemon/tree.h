/* The daemon in its reduction tree: a member if it has --join, and otherwise a root, which costs
 * nothing until a node joins it. Only the loop's thread calls these. */
#ifndef JM_AGENT_DAEMON_TREE_H
#define JM_AGENT_DAEMON_TREE_H

#include "agent/daemon/daemon.h"
#include "tree/topology.h"
#include "tree/totals.h"

bool jm_tree_is_member(const struct jm_tree *tree);
bool jm_tree_has_parent(const struct jm_tree *tree);

/* NULL on a member, and on a root that has never had one. */
struct jm_topology *jm_tree_topology(struct jm_tree *tree);
struct jm_totals *jm_tree_totals(struct jm_tree *tree);

/* On the root: `changed` is called now for each job of the totals, and then whenever one rises. */
void jm_tree_follow_jobs(struct jm_tree *tree,
                         void (*changed)(void *context, struct jm_cluster_job *job), void *context);

/* Notes carry what cannot be added up from a member to the root. A note is a span, as from
 * jm_wire_put_span(), whose first byte is its kind. One may arrive twice, late or out of order, and
 * a root passes over kinds that it does not know. */
enum jm_note_kind {
    JM_NOTE_NODE = 'N',
    JM_NOTE_PART = 'P',
    JM_NOTE_EVENTS = 'E',
};

/* It stays in place until the daemon stops. */
struct jm_note_feed {
    /* On a member, at each tick with no notes under way: appends at most `room` bytes of them. */
    void (*fill)(void *context, struct jm_buffer *notes, size_t room);
    /* Follows a `fill` that appended any. */
    void (*filled)(void *context, bool stored);
    /* On the root: takes those of its kinds from notes that last for the call, and calls `done`
     * once, now or later. */
    void (*take)(void *context, struct jm_span notes, void (*done)(void *ticket, bool stored),
                 void *ticket);
    void *context;
};
int jm_tree_add_note_feed(struct jm_tree *tree, const struct jm_note_feed *feed);

/* On a member: the root's URL. Else NULL. */
const char *jm_tree_root_url(const struct jm_tree *tree);
/* On a member: GETs an escaped path of the root, with the tree's token. 0 or -ENOMEM. */
int jm_tree_ask_root(struct jm_tree *tree, const char *path,
                     void (*done)(void *context, struct jm_response *response), void *context);

/* Answers another daemon's post, now or later. */
void jm_tree_receive(struct jm_tree *tree, enum jm_tree_channel channel,
                     struct jm_request *request);

#endif
