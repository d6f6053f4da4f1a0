/* Merges the batches of a node and its children into one, and answers each once the root has.
 *
 * It keeps them apart until then. So a refusal goes back only to those that caused it, the others
 * are merged and sent again, and a relay that dies holds nothing that its children do not. */
#ifndef JM_TREE_RELAY_H
#define JM_TREE_RELAY_H

#include "tree/messages.h"

/* Either may call back into the relay. What they are given lasts for the call. */
struct jm_relay_hooks {
    /* Must be followed, now or later, by jm_relay_settle() or jm_relay_retry(). Flights rise. */
    void (*send)(void *context, uint64_t flight, const struct jm_batch *batch);
    /* Once for each batch that was taken. */
    void (*answer)(void *context, void *asker, const struct jm_verdict *verdict);
    void *context;
};

struct jm_relay;

/* A batch waits for others for at most a quarter of a period. 0 or -ENOMEM. */
int jm_relay_create(enum jm_tree_channel channel, int64_t period_ns, struct jm_relay_hooks hooks,
                    struct jm_relay **out);
/* Answers what it still holds as unknown. */
void jm_relay_destroy(struct jm_relay *relay);

/* Copies a batch that has been checked. Fails with -EBUSY when it holds too much, -ELOOP for one
 * that goes round in circles, or -ENOMEM. */
int jm_relay_take(struct jm_relay *relay, int64_t now_ns, const struct jm_batch *batch, void *asker,
                  struct jm_error *err);

/* Decodes a message, and takes its batch. */
int jm_relay_receive(struct jm_relay *relay, int64_t now_ns, struct jm_span message, void *asker,
                     struct jm_error *err);

/* Has the next jm_relay_advance() send all that waits. */
void jm_relay_hurry(struct jm_relay *relay);

/* Sends what is due, if `can_send`, and gives up on what has waited too long. Returns when it next
 * has something to do, or INT64_MAX. */
int64_t jm_relay_advance(struct jm_relay *relay, int64_t now_ns, bool can_send);

void jm_relay_settle(struct jm_relay *relay, uint64_t flight, const struct jm_verdict *verdict);
/* The flight got no answer: its batches wait again. */
void jm_relay_retry(struct jm_relay *relay, uint64_t flight);

#endif
