/* Merges the batches of a node and its children into one, and answers each once the root has.
 *
 * It keeps them apart until then. So a refusal goes back only to those that caused it, the others
 * are merged and sent again, and a combiner that dies holds nothing that its children do not. */
#ifndef JM_TREE_COMBINER_H
#define JM_TREE_COMBINER_H

#include "tree/messages.h"

/* Either may call back into the combiner. What they are given lasts for the call. */
struct jm_combiner_hooks {
    /* Must be followed, now or later, by jm_combiner_settle() or jm_combiner_retry(). Flights rise.
     */
    void (*send)(void *context, uint64_t flight, const struct jm_batch *batch);
    /* Once for each batch that was taken. */
    void (*answer)(void *context, void *asker, const struct jm_verdict *verdict);
    void *context;
};

struct jm_combiner;

/* A batch waits for others for a small part of a period. 0 or -ENOMEM. */
int jm_combiner_create(enum jm_tree_channel channel, int64_t period_ns,
                       struct jm_combiner_hooks hooks, struct jm_combiner **out);
/* Answers what it still holds as unknown. */
void jm_combiner_destroy(struct jm_combiner *combiner);

/* Copies a batch that has been checked. Fails with -EBUSY when it holds too much, -ELOOP for one
 * that goes round in circles, or -ENOMEM. */
int jm_combiner_take(struct jm_combiner *combiner, int64_t now_ns, const struct jm_batch *batch,
                     void *asker, struct jm_error *err);

/* Decodes a message, and takes its batch. */
int jm_combiner_receive(struct jm_combiner *combiner, int64_t now_ns, struct jm_span message,
                        void *asker, struct jm_error *err);

/* Batches that come shortly before that time wait for it. */
void jm_combiner_expect_tick(struct jm_combiner *combiner, int64_t tick_ns);

/* Has the next jm_combiner_advance() send all that waits. */
void jm_combiner_hurry(struct jm_combiner *combiner);

/* Sends what is due, if `can_send`, and gives up on what has waited too long. Returns when it next
 * has something to do, or INT64_MAX. */
int64_t jm_combiner_advance(struct jm_combiner *combiner, int64_t now_ns, bool can_send);

void jm_combiner_settle(struct jm_combiner *combiner, uint64_t flight,
                        const struct jm_verdict *verdict);
/* The flight got no answer: its batches wait again. */
void jm_combiner_retry(struct jm_combiner *combiner, uint64_t flight);

#endif
