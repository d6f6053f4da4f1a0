#include "analysis/ledger/entries.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"

#define REMOVED UINT64_C(16)

/* Up to this many entries, moving or comparing them one by one beats sorting or hashing. */
enum {
    FEW = 16
};

/* Merged operations have no order of arrival, so they go last in their instant, by value. */
static uint64_t tie_rank(struct jm_packed_entry entry)
{
    return jm_packed_entry_kind(entry) >= JM_ENTRY_SAVE ? entry.bits & ~REMOVED : 0;
}

static bool precedes(struct jm_packed_entry a, struct jm_packed_entry b)
{
    return a.time < b.time || (a.time == b.time && tie_rank(a) < tie_rank(b));
}

static void touch(struct jm_entries *entries, double time)
{
    if (!entries->unsettled || time < entries->unsettled_time)
        entries->unsettled_time = time;
    entries->unsettled = true;
}

int jm_entries_add(struct jm_entries *entries, struct jm_packed_entry entry)
{
    size_t last = entries->count, at = last;
    if (last >= UINT32_MAX - 1 || !JM_ARRAY_GROW(entries->items, entries->count))
        return -ENOMEM;
    struct jm_packed_entry *items = entries->items;
    if (entries->sorted_count == last && (last < FEW || !precedes(entry, items[last - FEW]))) {
        for (; at > 0 && precedes(entry, items[at - 1]); at--)
            items[at] = items[at - 1];
        entries->sorted_count++;
    }
    items[at].time = entry.time;
    items[at].bits = entry.bits;
    touch(entries, entry.time);
    return 0;
}

void jm_entries_remove(struct jm_entries *entries, struct jm_packed_entry entry)
{
    size_t at = jm_entries_before(entries, entry.time);
    for (; at < entries->count && entries->items[at].time == entry.time; at++) {
        if (entries->items[at].bits == entry.bits) {
            entries->items[at].bits |= REMOVED;
            touch(entries, entry.time);
            return;
        }
    }
}

/* Stable. `scratch` holds half of the items. */
static void merge_sort(struct jm_packed_entry *items, size_t count, struct jm_packed_entry *scratch)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(items, half, scratch);
    merge_sort(items + half, count - half, scratch);
    if (!precedes(items[half], items[half - 1]))
        return;
    memcpy(scratch, items, half * sizeof *items);
    for (size_t left = 0, right = half, out = 0; left < half; out++)
        items[out] = right < count && precedes(items[right], scratch[left]) ? items[right++]
                                                                            : scratch[left++];
}

/* Sorts what came out of order, and merges it in from the back. */
static int sort_tail(struct jm_entries *entries)
{
    struct jm_packed_entry *items = entries->items;
    size_t left = entries->sorted_count, right = entries->count - left;
    struct jm_packed_entry *tail = reallocarray(NULL, right, sizeof *tail);
    if (!tail)
        return -ENOMEM;
    merge_sort(items + left, right, tail);
    memcpy(tail, items + left, right * sizeof *tail);
    for (size_t out = entries->count; right > 0;)
        items[--out] =
            left > 0 && precedes(tail[right - 1], items[left - 1]) ? items[--left] : tail[--right];
    free(tail);
    return 0;
}

/* Marks the repeats among entries of one instant. */
static int mark_duplicates(struct jm_packed_entry *items, size_t count)
{
    if (count <= FEW) {
        for (size_t i = 1; i < count; i++)
            for (size_t j = 0; j < i; j++)
                if (items[i].bits == items[j].bits)
                    items[i].bits |= REMOVED;
        return 0;
    }
    struct jm_map seen = {0};
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        if (jm_map_get(&seen, &items[i].bits, sizeof items[i].bits))
            items[i].bits |= REMOVED;
        else
            rc = jm_map_put(&seen, &items[i].bits, sizeof items[i].bits, &items[i]);
    }
    jm_map_free(&seen);
    return rc;
}

static int compact(struct jm_entries *entries, size_t first)
{
    struct jm_packed_entry *items = entries->items;
    while (first + 1 < entries->count && items[first].time < items[first + 1].time &&
           !(items[first].bits & REMOVED))
        first++;
    size_t kept = first;
    for (size_t at = first; at < entries->count;) {
        size_t end = at + 1;
        while (end < entries->count && items[end].time == items[at].time)
            end++;
        if (end - at > 1 && mark_duplicates(items + at, end - at) < 0)
            return -ENOMEM;
        for (; at < end; at++)
            if (!(items[at].bits & REMOVED))
                items[kept++] = items[at];
    }
    entries->count = entries->sorted_count = kept;
    return 0;
}

int jm_entries_settle(struct jm_entries *entries)
{
    if (!entries->unsettled)
        return 0;
    if (entries->sorted_count < entries->count && sort_tail(entries) < 0)
        return -ENOMEM;
    if (!entries->changed || entries->unsettled_time < entries->changed_time)
        entries->changed_time = entries->unsettled_time;
    entries->changed = true;
    entries->unsettled = false;
    return compact(entries, jm_entries_before(entries, entries->unsettled_time));
}

double jm_entries_take_change(struct jm_entries *entries)
{
    double time = entries->changed ? entries->changed_time : INFINITY;
    entries->changed = false;
    return time;
}
