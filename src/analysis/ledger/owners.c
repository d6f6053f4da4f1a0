/* Decides which span owns each instant, and books it on the timelines. Steps own the rest. */
#include <errno.h>
#include <stdlib.h>

#include "analysis/ledger/book.h"
#include "base/array.h"

enum {
    TIER_CHECKPOINT,
    TIER_ELASTIC,
    TIER_PHASE,
    TIER_COUNT
};

struct claim {
    double end;
    struct jm_timeline *timeline;
    size_t span;
};

struct owners {
    struct jm_ledger *ledger;
    /* Stacks: the latest start is on top, and expired claims leave when they surface. */
    struct tier {
        struct claim *claims;
        size_t count;
        size_t ordered; /* Those above have one start, and are not yet in order of their ends. */
    } tiers[TIER_COUNT];
    double booked_time;
    double reach; /* The latest end so far. */
    size_t attempt, segment, steps_begun;
};

/* The earliest end goes on top. */
static int by_falling_end(const void *a, const void *b)
{
    const struct claim *left = a, *right = b;
    if (left->end != right->end)
        return left->end < right->end ? 1 : -1;
    return left->span < right->span ? -1 : 1;
}

static const struct claim *winner(struct owners *owners)
{
    const struct claim *best = NULL;
    for (struct tier *tier = owners->tiers; tier < owners->tiers + TIER_COUNT; tier++) {
        if (tier->count > tier->ordered + 1)
            qsort(tier->claims + tier->ordered, tier->count - tier->ordered, sizeof *tier->claims,
                  by_falling_end);
        while (tier->count > 0 && tier->claims[tier->count - 1].end <= owners->booked_time)
            tier->count--;
        tier->ordered = tier->count;
        if (!best && tier->count > 0)
            best = &tier->claims[tier->count - 1];
    }
    return best;
}

static int book_until(struct owners *owners, double time)
{
    const struct claim *claim;
    while (owners->booked_time < time && (claim = winner(owners))) {
        double end = fmin(claim->end, time);
        if (jm_timeline_append(claim->timeline, owners->booked_time, end) < 0 ||
            jm_timeline_append(&owners->ledger->covered, owners->booked_time, end) < 0)
            return -ENOMEM;
        owners->booked_time = end;
    }
    owners->booked_time = time;
    return 0;
}

/* Moves to the attempt and step that hold `time`. Returns that step's segment, or NULL. */
static const struct jm_step_segment *move_to(struct owners *owners, double time)
{
    const struct jm_ledger *ledger = owners->ledger;
    while (ledger->attempts[owners->attempt].next_start_time <= time)
        owners->attempt++;
    while (owners->steps_begun < ledger->step_count &&
           jm_step_time(ledger, owners->steps_begun) <= time)
        owners->steps_begun++;
    if (owners->steps_begun == 0)
        return NULL;
    while (ledger->segments[owners->segment].end < owners->steps_begun)
        owners->segment++;
    const struct jm_step_segment *segment = &ledger->segments[owners->segment];
    return segment->attempt == owners->attempt ? segment : NULL;
}

static double end_of(const struct owners *owners, const struct jm_phase_span *span)
{
    const struct jm_ledger *ledger = owners->ledger;
    const struct jm_attempt *attempt = &ledger->attempts[owners->attempt];
    struct jm_packed_entry begin = ledger->entries.items[span->begin];
    double end = attempt->end_time;
    if (jm_packed_entry_kind(begin) >= JM_ENTRY_SAVE)
        return fmin(end, begin.time + jm_operation_seconds(begin));
    if (span->closer != JM_NO_INDEX) {
        struct jm_packed_entry closer = ledger->entries.items[span->closer];
        end = fmin(end, closer.time);
        if (jm_packed_entry_kind(closer) == JM_ENTRY_END)
            return end;
    }
    if (span->next_step < ledger->step_count)
        end = fmin(end, jm_step_time(ledger, span->next_step));
    return begin.time <= attempt->steps_end_time ? fmin(end, attempt->steps_end_time) : end;
}

static bool load_blocks(const struct owners *owners, const struct jm_step_segment *segment,
                        const struct jm_phase_span *span, double start, double end)
{
    const struct jm_ledger *ledger = owners->ledger;
    size_t next = owners->steps_begun;
    if (span->first_load)
        return true;
    /* One during which a step starts has not held the loop up, whichever thread began it. */
    if (jm_packed_entry_kind(ledger->entries.items[span->begin]) == JM_ENTRY_BLOCKING_LOAD)
        return !segment || next == segment->end || jm_step_time(ledger, next) <= start ||
               jm_step_time(ledger, next) >= end;
    if (!segment)
        return next == ledger->step_count || end <= jm_step_time(ledger, next);
    if (next == segment->end)
        return false;
    double step_start = jm_step_time(ledger, next - 1), step_end = jm_step_time(ledger, next);
    double margin = fmin(0.05, 0.05 * (step_end - step_start));
    return start - step_start > margin && end <= step_end && step_end - end <= margin;
}

/* Saves that overlap are one, logged by several ranks or both as a phase and by Orbax. */
static int count_save(struct jm_ledger *ledger, double start, double end)
{
    if (ledger->save_count > 0 && start < ledger->saves[ledger->save_count - 1].end)
        return 0;
    struct jm_checkpoint_save *save = JM_ARRAY_PUSH(ledger->saves, ledger->save_count);
    if (!save)
        return -ENOMEM;
    *save = (struct jm_checkpoint_save){start, end};
    return 0;
}

static int take_span(struct owners *owners, size_t index)
{
    struct jm_ledger *ledger = owners->ledger;
    struct jm_phase_span *span = &ledger->spans[index];
    double start = ledger->entries.items[span->begin].time;
    const struct jm_step_segment *segment = move_to(owners, start);
    double end = end_of(owners, span);
    enum jm_ledger_account account = jm_key_account(ledger, span->key);
    span->in_the_clear = owners->reach <= start && owners->booked_time < start;
    if (book_until(owners, start) < 0)
        return -ENOMEM;
    if (account >= JM_ACCOUNT_LOAD && segment && owners->steps_begun > segment->first_wasted &&
        start < jm_segment_time(ledger, segment, segment->end))
        return 0;
    owners->reach = fmax(owners->reach, end);
    if (account == JM_ACCOUNT_ASYNC_LOAD ||
        (account == JM_ACCOUNT_LOAD && !load_blocks(owners, segment, span, start, end)))
        return jm_timeline_append(&ledger->accounts[JM_ACCOUNT_ASYNC_LOAD], start, end);
    if (account == JM_ACCOUNT_SAVE && count_save(ledger, start, end) < 0)
        return -ENOMEM;
    struct tier *tier = &owners->tiers[account <= JM_ACCOUNT_RESTORE  ? TIER_CHECKPOINT
                                       : account <= JM_ACCOUNT_REINIT ? TIER_ELASTIC
                                                                      : TIER_PHASE];
    struct claim *claim = JM_ARRAY_GROW(tier->claims, tier->count);
    if (!claim)
        return -ENOMEM;
    bool named = account == JM_ACCOUNT_CUSTOM;
    *claim =
        (struct claim){end, named ? &ledger->named[span->key] : &ledger->accounts[account], index};
    return 0;
}

/* Goes back to a span that starts before `time` with no other under way, and returns it. */
static size_t rewind_to_clear(struct jm_ledger *ledger, double time)
{
    size_t first = ledger->span_count, entry = jm_entries_before(&ledger->entries, time);
    while (first > 0 && ledger->spans[first - 1].begin >= entry)
        first--;
    while (first > 0 && !ledger->spans[--first].in_the_clear)
        continue;
    time = first ? ledger->entries.items[ledger->spans[first].begin].time : -INFINITY;
    jm_timeline_rewind(&ledger->covered, time);
    for (size_t i = 0; i < JM_ACCOUNT_COUNT; i++)
        jm_timeline_rewind(&ledger->accounts[i], time);
    for (size_t i = 0; i < ledger->named_count; i++)
        jm_timeline_rewind(&ledger->named[i], time);
    ledger->save_count = JM_COUNT_BELOW(ledger->saves, ledger->save_count, time, time);
    return first;
}

int jm_owners_update(struct jm_ledger *ledger, double changed_time)
{
    while (ledger->named_count < ledger->span_keys.count)
        if (!JM_ARRAY_PUSH(ledger->named, ledger->named_count))
            return -ENOMEM;
    struct owners owners = {.ledger = ledger, .booked_time = -INFINITY, .reach = -INFINITY};
    int rc = 0;
    size_t first = rewind_to_clear(ledger, changed_time);
    for (size_t i = first; i < ledger->span_count && rc == 0; i++) {
        /* Steps between spans need no visit. */
        if (owners.steps_begun < ledger->spans[i].next_step)
            owners.steps_begun = ledger->spans[i].next_step;
        rc = take_span(&owners, i);
    }
    if (rc == 0)
        rc = book_until(&owners, INFINITY);
    for (size_t i = 0; i < TIER_COUNT; i++)
        free(owners.tiers[i].claims);
    return rc;
}
