/* A node of the tree other than the root: it finds a parent, sends it its own increases merged with
 * its children's, and finds another when that fails. No I/O. Times are of one monotonic clock.
 *
 * Call jm_tree_member_advance() after any other call, and again when it says. No hook may call
 * back. */
#ifndef JM_TREE_MEMBER_H
#define JM_TREE_MEMBER_H

#include "tree/origin.h"

struct jm_tree_member_hooks {
    /* Sends to `address`, which is "" for the root. Must be followed within JM_TREE_TIMEOUT_NS by
     * jm_tree_member_answered(). */
    void (*post)(void *context, const char *address, enum jm_tree_channel channel,
                 struct jm_span message, uint64_t call);
    /* Answers a child. An empty message means that memory ran out. */
    void (*reply)(void *context, void *asker, struct jm_span message);
    /* The end of jm_tree_member_send_notes(). If they were not `stored`, they may or may not be
     * there.
     */
    void (*notes_done)(void *context, bool stored);
    /* Asks for the next tick after this delay, and for later ones in step with it. */
    void (*shift)(void *context, int64_t delay_ns);
    void *context;
};

struct jm_tree_member;

/* Copies the texts; `address` is as in a join. The origin outlasts it. 0 or -ENOMEM. */
int jm_tree_member_create(const char *name, const char *address, int64_t period_ns,
                          struct jm_origin *origin, struct jm_tree_member_hooks hooks,
                          struct jm_tree_member **out);
/* Answers the children that wait. */
void jm_tree_member_destroy(struct jm_tree_member *member);

/* Each period, after the origin has observed the parts that changed. */
void jm_tree_member_tick(struct jm_tree_member *member, int64_t now_ns);
/* Returns when it next has something to do, or INT64_MAX. */
int64_t jm_tree_member_advance(struct jm_tree_member *member, int64_t now_ns);

/* A child's batch. After 0, `reply` is called for it once. Fails as jm_batch_decode() or
 * jm_combiner_take() does. */
int jm_tree_member_receive(struct jm_tree_member *member, int64_t now_ns,
                           enum jm_tree_channel channel, struct jm_span message, void *asker,
                           struct jm_error *err);

/* The answer to a post; empty if there was none. Returns as decoding it did. */
int jm_tree_member_answered(struct jm_tree_member *member, int64_t now_ns, uint64_t call,
                            struct jm_span message, struct jm_error *err);

/* `notes` is a run of jm_wire_put_span(), of at most JM_TREE_PAYLOAD_MAX. -EBUSY until the last are
 * done. */
int jm_tree_member_send_notes(struct jm_tree_member *member, int64_t now_ns, struct jm_span notes);

struct jm_tree_member_state {
    const char *parent; /* NULL while it has none. */
    const char *parent_address;
    int64_t acknowledged_ns; /* When the root last answered it; 0 if never. */
    uint64_t joins;
};
struct jm_tree_member_state jm_tree_member_state(const struct jm_tree_member *member);

#endif
