#include "tree/root.h"

#include <errno.h>
#include <stdlib.h>

#include "tree/combiner.h"

/* Subtrees take turns within a period, so that the whole tree does not arrive at once. */
#define TURNS 8

/* A verdict that waits for the disk. */
struct pending {
    uint64_t ticket;
    struct jm_combiner *combiner;
    uint64_t flight;
    struct jm_buffer misplaced;
    struct pending *next;
};

struct jm_root {
    struct jm_root_hooks hooks;
    struct jm_topology *topology;
    struct jm_totals *totals;
    struct jm_combiner *combiners[JM_TREE_BATCH_CHANNELS];
    struct pending *pending;
    uint64_t last_ticket;
    int64_t period_ns, now_ns, tick_ns;
    double time;
};

static void reply(const struct jm_root *root, void *asker, struct jm_buffer *message)
{
    root->hooks.reply(root->hooks.context, asker, jm_message_of(message));
    jm_buffer_free(message);
}

static void answer_batch(void *context, void *asker, const struct jm_verdict *verdict)
{
    const struct jm_root *root = context;
    struct jm_buffer message = {0};
    int64_t turn_ns = (int64_t)(verdict->sender % TURNS) * (root->period_ns / TURNS);
    jm_verdict_encode(verdict, root->now_ns - root->tick_ns + turn_ns, root->period_ns, &message);
    reply(root, asker, &message);
}

/* Takes over `misplaced`. Returns 0, having settled the flight, without memory. */
static uint64_t postpone(struct jm_root *root, enum jm_tree_channel channel, uint64_t flight,
                         struct jm_buffer *misplaced)
{
    struct pending *pending = malloc(sizeof *pending);
    if (!pending) {
        jm_combiner_settle(root->combiners[channel], flight,
                           &(struct jm_verdict){.outcome = JM_BATCH_UNKNOWN});
        return 0;
    }
    *pending = (struct pending){++root->last_ticket, root->combiners[channel], flight, *misplaced,
                                root->pending};
    *misplaced = (struct jm_buffer){0};
    root->pending = pending;
    return pending->ticket;
}

static void judge_sums(void *context, uint64_t flight, const struct jm_batch *batch)
{
    struct jm_root *root = context;
    struct jm_buffer refused = {0}, misplaced = {0};
    struct jm_wire stamps = jm_wire_open(batch->stamps);
    for (struct jm_stamp stamp; jm_stamp_next(&stamps, &stamp);)
        if (!jm_topology_heard(root->topology, root->now_ns, stamp.origin))
            jm_stamp_put(&misplaced, (struct jm_stamp){stamp.origin, 0});
    int rc = jm_totals_apply(root->totals, batch, root->time, &refused);
    if (rc > 0) {
        uint64_t ticket = postpone(root, JM_TREE_SUMS, flight, &misplaced);
        if (ticket)
            root->hooks.sync(root->hooks.context, ticket);
    } else {
        struct jm_verdict verdict = {
            .outcome = rc == 0         ? JM_BATCH_APPLIED
                       : rc == -ESTALE ? JM_BATCH_REFUSED
                                       : JM_BATCH_UNKNOWN,
            .refused = jm_message_of(&refused),
            .misplaced = jm_message_of(&misplaced),
        };
        jm_combiner_settle(root->combiners[JM_TREE_SUMS], flight, &verdict);
    }
    jm_buffer_free(&refused);
    jm_buffer_free(&misplaced);
}

static void store_notes(void *context, uint64_t flight, const struct jm_batch *batch)
{
    struct jm_root *root = context;
    uint64_t ticket = postpone(root, JM_TREE_NOTES, flight, &(struct jm_buffer){0});
    if (ticket)
        root->hooks.notes(root->hooks.context, batch->payload, ticket);
}

static void free_pending(struct pending *pending)
{
    jm_buffer_free(&pending->misplaced);
    free(pending);
}

void jm_root_stored(struct jm_root *root, int64_t now_ns, uint64_t ticket, bool stored)
{
    struct pending **link = &root->pending;
    while (*link && (*link)->ticket != ticket)
        link = &(*link)->next;
    struct pending *pending = *link;
    if (!pending)
        return;
    *link = pending->next;
    root->now_ns = now_ns;
    struct jm_verdict verdict = {.outcome = stored ? JM_BATCH_APPLIED : JM_BATCH_UNKNOWN,
                                 .misplaced = jm_message_of(&pending->misplaced)};
    jm_combiner_settle(pending->combiner, pending->flight, &verdict);
    free_pending(pending);
}

int jm_root_create(int64_t period_ns, struct jm_topology *topology, struct jm_totals *totals,
                   struct jm_root_hooks hooks, struct jm_root **out)
{
    struct jm_root *root = malloc(sizeof *root);
    if (!root)
        return -ENOMEM;
    *root = (struct jm_root){
        .hooks = hooks, .topology = topology, .totals = totals, .period_ns = period_ns};
    for (int i = 0; i < JM_TREE_BATCH_CHANNELS; i++) {
        struct jm_combiner_hooks combiner_hooks = {i == JM_TREE_SUMS ? judge_sums : store_notes,
                                                   answer_batch, root};
        if (jm_combiner_create((enum jm_tree_channel)i, period_ns, combiner_hooks,
                               &root->combiners[i]) < 0) {
            jm_root_destroy(root);
            return -ENOMEM;
        }
    }
    *out = root;
    return 0;
}

void jm_root_destroy(struct jm_root *root)
{
    if (!root)
        return;
    for (int i = 0; i < JM_TREE_BATCH_CHANNELS; i++)
        jm_combiner_destroy(root->combiners[i]);
    for (struct pending *pending = root->pending, *next; pending; pending = next) {
        next = pending->next;
        free_pending(pending);
    }
    free(root);
}

void jm_root_tick(struct jm_root *root, int64_t now_ns)
{
    root->tick_ns = now_ns;
    jm_topology_tick(root->topology, now_ns);
}

int64_t jm_root_advance(struct jm_root *root, int64_t now_ns, double time)
{
    root->now_ns = now_ns;
    root->time = time;
    int64_t sums_ns = jm_combiner_advance(root->combiners[JM_TREE_SUMS], now_ns, true);
    int64_t notes_ns = jm_combiner_advance(root->combiners[JM_TREE_NOTES], now_ns, true);
    return sums_ns < notes_ns ? sums_ns : notes_ns;
}

static int place(struct jm_root *root, int64_t now_ns, struct jm_span message, void *asker,
                 struct jm_error *err)
{
    struct jm_join join;
    struct jm_placement placement;
    int rc = jm_join_decode(message, &join, err);
    if (rc < 0 || (rc = jm_topology_join(root->topology, now_ns, &join, &placement, err)) < 0)
        return rc;
    struct jm_buffer answer = {0};
    jm_placement_encode(&placement, &answer);
    reply(root, asker, &answer);
    return 0;
}

int jm_root_receive(struct jm_root *root, int64_t now_ns, enum jm_tree_channel channel,
                    struct jm_span message, void *asker, struct jm_error *err)
{
    if (channel == JM_TREE_JOIN)
        return place(root, now_ns, message, asker, err);
    return jm_combiner_receive(root->combiners[channel], now_ns, message, asker, err);
}
