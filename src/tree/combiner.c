#include "tree/combiner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/array.h"
#include "tree/sums.h"

#define HELD_BYTES_MAX ((size_t)256 << 20)
/* Merging may lengthen keys, whose starts are shared with other neighbours than before. */
#define MERGED_BYTES_MAX (JM_TREE_MESSAGE_MAX - 1024)
#define INPUT_BYTES_MAX (JM_TREE_MESSAGE_MAX / 2)
#define HOPS_MAX 64

struct input {
    TAILQ_ENTRY(input) link;
    uint64_t flight; /* 0 while it waits. */
    int64_t taken_ns;
    void *asker;
    struct jm_batch batch;
    char bytes[];
};

TAILQ_HEAD(inputs, input);

struct jm_combiner {
    enum jm_tree_channel channel;
    int64_t period_ns;
    int64_t tick_ns; /* When the next is expected; 0 if never. */
    struct jm_combiner_hooks hooks;
    struct inputs inputs; /* The oldest first. */
    size_t held_bytes;
    uint64_t last_flight;
    bool hurried;
};

static size_t size_of(const struct jm_batch *batch)
{
    return sizeof(struct input) + batch->stamps.size + batch->payload.size;
}

int jm_combiner_create(enum jm_tree_channel channel, int64_t period_ns,
                       struct jm_combiner_hooks hooks, struct jm_combiner **out)
{
    if (!(*out = malloc(sizeof **out)))
        return -ENOMEM;
    **out = (struct jm_combiner){.channel = channel, .period_ns = period_ns, .hooks = hooks};
    TAILQ_INIT(&(*out)->inputs);
    return 0;
}

static void answer(struct jm_combiner *combiner, struct input *input,
                   const struct jm_verdict *verdict)
{
    void *asker = input->asker;
    struct jm_verdict its = *verdict;
    its.sender = input->batch.sender;
    TAILQ_REMOVE(&combiner->inputs, input, link);
    combiner->held_bytes -= size_of(&input->batch);
    free(input);
    combiner->hooks.answer(combiner->hooks.context, asker, &its);
}

static void give_up_until(struct jm_combiner *combiner, int64_t taken_ns)
{
    struct input *input;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE move the head. */
    while ((input = TAILQ_FIRST(&combiner->inputs)) && input->taken_ns <= taken_ns)
        answer(combiner, input, &(struct jm_verdict){.outcome = JM_BATCH_UNKNOWN});
}

void jm_combiner_destroy(struct jm_combiner *combiner)
{
    if (combiner)
        give_up_until(combiner, INT64_MAX);
    free(combiner);
}

int jm_combiner_take(struct jm_combiner *combiner, int64_t now_ns, const struct jm_batch *batch,
                     void *asker, struct jm_error *err)
{
    if (batch->hops >= HOPS_MAX)
        return jm_fail(err, -ELOOP, "a batch has passed %d nodes", HOPS_MAX);
    if (combiner->held_bytes + size_of(batch) > HELD_BYTES_MAX)
        return jm_fail(err, -EBUSY, "%zu bytes of batches wait for the root", combiner->held_bytes);
    struct input *input = malloc(size_of(batch));
    if (!input)
        return jm_fail(err, -ENOMEM, "no memory for a batch");
    *input = (struct input){.taken_ns = now_ns, .asker = asker, .batch = *batch};
    input->batch.stamps.data = memcpy(input->bytes, batch->stamps.data, batch->stamps.size);
    input->batch.payload.data =
        memcpy(input->bytes + batch->stamps.size, batch->payload.data, batch->payload.size);
    TAILQ_INSERT_TAIL(&combiner->inputs, input, link);
    combiner->held_bytes += size_of(batch);
    return 0;
}

int jm_combiner_receive(struct jm_combiner *combiner, int64_t now_ns, struct jm_span message,
                        void *asker, struct jm_error *err)
{
    struct jm_batch batch;
    int rc = jm_batch_decode(combiner->channel, message, &batch, err);
    return rc < 0 ? rc : jm_combiner_take(combiner, now_ns, &batch, asker, err);
}

void jm_combiner_expect_tick(struct jm_combiner *combiner, int64_t tick_ns)
{
    combiner->tick_ns = tick_ns;
}

/* Shortly before a tick it waits to go with the node's own batch, and otherwise only a moment. */
static int64_t due_ns(const struct jm_combiner *combiner, const struct input *input)
{
    int64_t lead_ns = jm_tree_lead_ns(combiner->period_ns),
            early_ns = combiner->tick_ns - input->taken_ns;
    return (early_ns > 0 && early_ns < 2 * lead_ns ? combiner->tick_ns : input->taken_ns) +
           lead_ns / 2;
}

void jm_combiner_hurry(struct jm_combiner *combiner)
{
    combiner->hurried = true;
}

static struct input *find_from(struct input *input, uint64_t flight)
{
    while (input && input->flight != flight)
        input = TAILQ_NEXT(input, link);
    return input;
}

#define FOR_FLIGHT(input, first, flight)                             \
    for (struct input * (input) = find_from(first, flight); (input); \
         (input) = find_from(TAILQ_NEXT(input, link), flight))

/* Returns the largest number of hops. */
static uint64_t merge(const struct jm_combiner *combiner, struct input *first,
                      struct jm_buffer *stamps, struct jm_buffer *payload)
{
    struct jm_sums sums = {0};
    uint64_t hops = 0;
    FOR_FLIGHT(input, first, first->flight)
    {
        const struct jm_batch *batch = &input->batch;
        hops = batch->hops > hops ? batch->hops : hops;
        jm_buffer_append(stamps, batch->stamps.data, batch->stamps.size);
        if (combiner->channel == JM_TREE_NOTES)
            jm_buffer_append(payload, batch->payload.data, batch->payload.size);
        else
            payload->failed |= jm_sums_add(&sums, batch->payload) < 0;
    }
    jm_sums_encode(&sums, payload);
    jm_sums_free(&sums);
    return hops;
}

/* Sends the first waiting batch, and as many of the others as fit with it. */
static void send_one(struct jm_combiner *combiner, struct input *first)
{
    uint64_t flight = ++combiner->last_flight;
    size_t bytes = 0, count = 0;
    FOR_FLIGHT(input, first, 0)
    {
        if ((bytes += size_of(&input->batch)) > INPUT_BYTES_MAX && count > 0)
            break;
        input->flight = flight;
        count++;
    }
    struct jm_buffer stamps = {0}, payload = {0};
    struct jm_batch batch = first->batch;
    if (count > 1) {
        uint64_t hops = merge(combiner, first, &stamps, &payload);
        if (!stamps.failed && !payload.failed && stamps.size + payload.size <= MERGED_BYTES_MAX)
            batch = (struct jm_batch){hops, jm_span_of(&stamps), jm_span_of(&payload), 0};
        else
            FOR_FLIGHT(input, TAILQ_NEXT(first, link), flight)
        input->flight = 0;
    }
    batch.hops++;
    combiner->hooks.send(combiner->hooks.context, flight, &batch);
    jm_buffer_free(&stamps);
    jm_buffer_free(&payload);
}

static struct input *first_waiting(const struct jm_combiner *combiner)
{
    return find_from(TAILQ_FIRST(&combiner->inputs), 0);
}

int64_t jm_combiner_advance(struct jm_combiner *combiner, int64_t now_ns, bool can_send)
{
    give_up_until(combiner, now_ns - JM_TREE_PATIENCE_NS);
    struct input *waiting = can_send ? first_waiting(combiner) : NULL;
    if (waiting && (combiner->hurried || now_ns >= due_ns(combiner, waiting)))
        for (; waiting; waiting = first_waiting(combiner))
            send_one(combiner, waiting);
    combiner->hurried &= !can_send;
    const struct input *oldest = TAILQ_FIRST(&combiner->inputs);
    int64_t next_ns = oldest ? oldest->taken_ns + JM_TREE_PATIENCE_NS : INT64_MAX;
    return waiting && due_ns(combiner, waiting) < next_ns ? due_ns(combiner, waiting) : next_ns;
}

static int by_origin(const void *left, const void *right)
{
    const struct jm_stamp *a = left, *b = right;
    return (a->origin > b->origin) - (a->origin < b->origin);
}

struct stamp_list {
    struct jm_stamp *items;
    size_t count;
};

static bool sort_stamps(struct jm_span stamps, struct stamp_list *out)
{
    struct jm_wire wire = jm_wire_open(stamps);
    for (struct jm_stamp stamp; jm_stamp_next(&wire, &stamp);) {
        struct jm_stamp *item = JM_ARRAY_PUSH(out->items, out->count);
        if (!item)
            return false;
        *item = stamp;
    }
    if (out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, by_origin);
    return true;
}

/* Appends those of `list` whose origins have a part in the input. */
static void pick_stamps(const struct stamp_list *list, const struct input *input,
                        struct jm_buffer *out)
{
    struct jm_wire wire = jm_wire_open(input->batch.stamps);
    for (struct jm_stamp stamp; list->count > 0 && jm_stamp_next(&wire, &stamp);) {
        const struct jm_stamp *found =
            bsearch(&stamp, list->items, list->count, sizeof stamp, by_origin);
        if (found)
            jm_stamp_put(out, *found);
    }
}

void jm_combiner_settle(struct jm_combiner *combiner, uint64_t flight,
                        const struct jm_verdict *verdict)
{
    struct stamp_list refused = {0}, misplaced = {0};
    bool sorted =
        sort_stamps(verdict->refused, &refused) && sort_stamps(verdict->misplaced, &misplaced);
    for (struct input *input; (input = find_from(TAILQ_FIRST(&combiner->inputs), flight));) {
        struct jm_buffer its_refused = {0}, its_misplaced = {0};
        if (sorted) {
            pick_stamps(&refused, input, &its_refused);
            pick_stamps(&misplaced, input, &its_misplaced);
        }
        struct jm_verdict its = {.outcome = verdict->outcome,
                                 .refused = jm_span_of(&its_refused),
                                 .misplaced = jm_span_of(&its_misplaced)};
        if (its.outcome == JM_BATCH_REFUSED && (!sorted || its_refused.failed || !refused.count))
            its = (struct jm_verdict){.outcome = JM_BATCH_UNKNOWN};
        if (its_misplaced.failed)
            its.misplaced.size = 0;
        if (its.outcome == JM_BATCH_REFUSED && its.refused.size == 0) {
            input->flight = 0;
            combiner->hurried = true;
        } else {
            answer(combiner, input, &its);
        }
        jm_buffer_free(&its_refused);
        jm_buffer_free(&its_misplaced);
    }
    free(refused.items);
    free(misplaced.items);
}

void jm_combiner_retry(struct jm_combiner *combiner, uint64_t flight)
{
    FOR_FLIGHT(input, TAILQ_FIRST(&combiner->inputs), flight)
    input->flight = 0;
    combiner->hurried = true;
}
