/* One pass over the entries that picks out the steps, cuts them into segments and pairs the spans.
 * It can be undone back to any step. */
#include <errno.h>

#include "analysis/ledger/book.h"
#include "base/array.h"

/* For this many steps of a segment, a restore may still be a slower rank's copy of the last one. */
enum {
    LAGGING_STEPS = 3
};

struct sweep {
    struct jm_ledger *ledger;
    uint32_t attempt;
    uint32_t first_entry; /* The attempt's. */
    bool several_ranks;
    bool rolled_back; /* A restore or elastic phase began since the last step. */
    bool steps_unknown;
    double changed_time;
};

static struct jm_key *key_of(const struct jm_ledger *ledger, uint32_t span)
{
    /* The entries may have moved since the span was made, so its key is kept with it. */
    return ledger->span_keys.items[ledger->spans[span].key];
}

static void note_change(struct sweep *sweep, const struct jm_phase_span *span)
{
    double time = sweep->ledger->entries.items[span->begin].time;
    if (time < sweep->changed_time)
        sweep->changed_time = time;
}

static void rewind_spans(struct sweep *sweep, size_t entry)
{
    struct jm_ledger *ledger = sweep->ledger;
    for (; ledger->closing_count > 0; ledger->closing_count--) {
        uint32_t index = ledger->closings[ledger->closing_count - 1];
        struct jm_phase_span *span = &ledger->spans[index];
        if (span->closer < entry)
            break;
        span->closer = JM_NO_INDEX;
        key_of(ledger, index)->latest = index;
        if (span->begin < entry)
            note_change(sweep, span);
    }
    while (ledger->span_count > 0 && ledger->spans[ledger->span_count - 1].begin >= entry) {
        uint32_t index = (uint32_t)--ledger->span_count;
        if (key_of(ledger, index)->latest == index)
            key_of(ledger, index)->latest = JM_NO_INDEX;
    }
    while (ledger->first_load_count && ledger->first_loads[ledger->first_load_count - 1] >= entry)
        ledger->first_load_count--;
}

/* Goes back to just after the last step before the change, and returns the entry there. */
static size_t rewind_to_step(struct sweep *sweep)
{
    struct jm_ledger *ledger = sweep->ledger;
    size_t unchanged = jm_entries_before(&ledger->entries, sweep->changed_time);
    while (ledger->step_count > 0 && ledger->steps[ledger->step_count - 1].entry >= unchanged) {
        uint32_t duration = ledger->steps[--ledger->step_count].duration;
        if (duration)
            jm_durations_remove(&ledger->durations, duration);
    }
    uint32_t steps = (uint32_t)ledger->step_count;
    while (ledger->segment_count > 0 && ledger->segments[ledger->segment_count - 1].first >= steps)
        ledger->segment_count--;
    size_t entry = 0;
    sweep->changed_time = -INFINITY;
    if (steps > 0) {
        struct jm_step_segment *segment = &ledger->segments[ledger->segment_count - 1];
        segment->end = steps;
        if (segment->unknown_since >= steps)
            segment->unknown_since = JM_NO_INDEX;
        sweep->attempt = segment->attempt;
        sweep->changed_time = jm_step_time(ledger, steps - 1);
        entry = ledger->steps[steps - 1].entry + 1;
    }
    while (ledger->slice_count > 0 && ledger->slices[ledger->slice_count - 1].entry >= entry)
        ledger->slice_count--;
    rewind_spans(sweep, entry);
    return entry;
}

/* Whether a number that does not rise is only a copy of a step already taken. */
static bool is_copy(const struct sweep *sweep, const struct jm_step_segment *segment,
                    struct jm_packed_entry entry)
{
    const struct jm_ledger *ledger = sweep->ledger;
    uint64_t number = jm_packed_entry_value(entry);
    if (!sweep->rolled_back && number == jm_step_number(ledger, segment->end - 1))
        return true;
    if (!sweep->several_ranks)
        return false;
    if (sweep->rolled_back && segment->end - segment->first > LAGGING_STEPS &&
        number != jm_step_number(ledger, segment->first))
        return false;
    size_t original = jm_segment_find(ledger, segment, number);
    return jm_step_number(ledger, original) == number &&
           entry.time - jm_step_time(ledger, original) <= JM_RANK_SKEW_SECONDS;
}

static int take_step(struct sweep *sweep, uint32_t index)
{
    struct jm_ledger *ledger = sweep->ledger;
    struct jm_packed_entry entry = ledger->entries.items[index];
    uint32_t count = (uint32_t)ledger->step_count;
    struct jm_step_segment *segment = count ? &ledger->segments[ledger->segment_count - 1] : NULL;
    bool goes_on = segment && segment->attempt == sweep->attempt;
    if (goes_on && jm_packed_entry_value(entry) <= jm_step_number(ledger, count - 1)) {
        if (is_copy(sweep, segment, entry)) {
            sweep->rolled_back = false;
            return 0;
        }
        goes_on = false;
    }
    if (!goes_on) {
        if (!(segment = JM_ARRAY_PUSH(ledger->segments, ledger->segment_count)))
            return -ENOMEM;
        *segment = (struct jm_step_segment){.first = count,
                                            .first_wasted = JM_NO_INDEX,
                                            .attempt = sweep->attempt,
                                            .unknown_since = JM_NO_INDEX};
    }
    if (!JM_ARRAY_GROW(ledger->steps, ledger->step_count))
        return -ENOMEM;
    ledger->steps[count] = (struct jm_step){index, 0};
    segment->end = count + 1;
    if (sweep->steps_unknown && segment->unknown_since == JM_NO_INDEX)
        segment->unknown_since = count;
    sweep->rolled_back = sweep->steps_unknown = false;
    return 0;
}

static int push_index(uint32_t **items, size_t *count, uint32_t index)
{
    uint32_t *slot = JM_ARRAY_GROW(*items, *count);
    if (!slot)
        return -ENOMEM;
    *slot = index;
    return 0;
}

/* The key's span that is under way in this attempt, or NULL. */
static struct jm_phase_span *open_span(const struct sweep *sweep, uint64_t key)
{
    const struct jm_ledger *ledger = sweep->ledger;
    uint32_t latest = ledger->span_keys.items[key]->latest;
    if (latest == JM_NO_INDEX || ledger->spans[latest].begin < sweep->first_entry)
        return NULL;
    return &ledger->spans[latest];
}

static int close_span(struct sweep *sweep, struct jm_phase_span *span, uint32_t closer)
{
    struct jm_ledger *ledger = sweep->ledger;
    span->closer = closer;
    ledger->span_keys.items[span->key]->latest = JM_NO_INDEX;
    note_change(sweep, span);
    return push_index(&ledger->closings, &ledger->closing_count, (uint32_t)(span - ledger->spans));
}

static int add_span(struct sweep *sweep, uint32_t index, uint32_t key)
{
    struct jm_ledger *ledger = sweep->ledger;
    enum jm_ledger_account account = jm_key_account(ledger, key);
    size_t loads = ledger->first_load_count;
    bool first_load = account == JM_ACCOUNT_LOAD &&
                      (loads == 0 || ledger->first_loads[loads - 1] < sweep->first_entry);
    if (first_load && push_index(&ledger->first_loads, &ledger->first_load_count, index) < 0)
        return -ENOMEM;
    struct jm_phase_span *span = JM_ARRAY_GROW(ledger->spans, ledger->span_count);
    if (!span)
        return -ENOMEM;
    *span = (struct jm_phase_span){index, JM_NO_INDEX, (uint32_t)ledger->step_count,
                                   key,   first_load,  false};
    sweep->rolled_back |= account >= JM_ACCOUNT_RESTORE && account <= JM_ACCOUNT_REINIT;
    return 0;
}

static int take_begin(struct sweep *sweep, uint32_t index, uint32_t key)
{
    struct jm_ledger *ledger = sweep->ledger;
    struct jm_phase_span *open = open_span(sweep, key);
    if (open && sweep->several_ranks && open->next_step == ledger->step_count)
        return 0;
    /* One left open by an earlier attempt is closed too, so that a rewind finds it again. */
    uint32_t latest = ledger->span_keys.items[key]->latest;
    if (latest != JM_NO_INDEX && close_span(sweep, &ledger->spans[latest], index) < 0)
        return -ENOMEM;
    ledger->span_keys.items[key]->latest = (uint32_t)ledger->span_count;
    return add_span(sweep, index, key);
}

static int take_end(struct sweep *sweep, uint32_t index, uint32_t key)
{
    struct jm_phase_span *open = open_span(sweep, key);
    /* The end of a load need not repeat that it did not block. */
    if (!open && key == JM_ACCOUNT_LOAD)
        open = open_span(sweep, JM_ACCOUNT_ASYNC_LOAD);
    return open ? close_span(sweep, open, index) : 0;
}

static int take_slices(struct jm_ledger *ledger, uint32_t index)
{
    struct jm_packed_entry entry = ledger->entries.items[index];
    struct jm_slice_sample *sample = JM_ARRAY_PUSH(ledger->slices, ledger->slice_count);
    if (!sample)
        return -ENOMEM;
    sample->time = entry.time;
    sample->entry = index;
    memcpy(sample->shares, ledger->details.items[jm_packed_entry_value(entry)]->bytes,
           sizeof sample->shares);
    for (size_t i = 0; i < 2 && ledger->slice_count > 1; i++)
        sample->integrals[i] =
            sample[-1].integrals[i] + sample[-1].shares[i] * (entry.time - sample[-1].time);
    return 0;
}

static int take_entry(struct sweep *sweep, uint32_t index)
{
    struct jm_ledger *ledger = sweep->ledger;
    struct jm_packed_entry entry = ledger->entries.items[index];
    switch (jm_packed_entry_kind(entry)) {
    case JM_ENTRY_STEP:
        return take_step(sweep, index);
    case JM_ENTRY_BEGIN:
    case JM_ENTRY_BLOCKING_LOAD:
        return take_begin(sweep, index, (uint32_t)jm_packed_entry_value(entry));
    case JM_ENTRY_END:
        return take_end(sweep, index, (uint32_t)jm_packed_entry_value(entry));
    case JM_ENTRY_SAVE:
        return add_span(sweep, index, JM_ACCOUNT_SAVE);
    case JM_ENTRY_RESTORE:
        return add_span(sweep, index, JM_ACCOUNT_RESTORE);
    case JM_ENTRY_SLICES:
        return take_slices(ledger, index);
    case JM_ENTRY_STEPS_UNKNOWN:
        sweep->steps_unknown = true;
        return 0;
    default:
        return 0;
    }
}

int jm_sweep_update(struct jm_ledger *ledger, double *changed_time)
{
    struct sweep sweep = {.ledger = ledger, .changed_time = *changed_time};
    size_t index = rewind_to_step(&sweep);
    for (; sweep.attempt < ledger->attempt_count; sweep.attempt++) {
        const struct jm_attempt *attempt = &ledger->attempts[sweep.attempt];
        sweep.first_entry = (uint32_t)jm_entries_before(&ledger->entries, attempt->start_time);
        sweep.several_ranks = attempt->several_ranks;
        sweep.rolled_back = sweep.steps_unknown = false;
        size_t end = jm_entries_before(&ledger->entries, attempt->next_start_time);
        for (index = index > sweep.first_entry ? index : sweep.first_entry; index < end; index++) {
            struct jm_packed_entry entry = ledger->entries.items[index];
            /* An end that comes too late still shows that its span lasted to the attempt's. */
            if (entry.time > attempt->end_time && jm_packed_entry_kind(entry) != JM_ENTRY_END)
                continue;
            if (take_entry(&sweep, (uint32_t)index) < 0)
                return -ENOMEM;
        }
    }
    *changed_time = sweep.changed_time;
    return 0;
}
