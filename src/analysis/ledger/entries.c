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
static uint64_t tie_rank(struct jm_entry entry)
{
    return jm_entry_kind(entry) >= JM_ENTRY_SAVE ? entry.bits & ~REMOVED : 0;
}

static bool precedes(struct jm_entry a, struct jm_entry b)
{
    return a.time < b.time || (a.time == b.time && tie_rank(a) < tie_rank(b));
}

static void touch(struct jm_entries *entries, double time)
{
    if (!entries->unsettled || time < entries->unsettled_time)
        entries->unsettled_time = time;
    entries->unsettled = true;
}

int jm_entries_add(struct jm_entries *entries, struct jm_entry entry)
{
    if (entries->count >= UINT32_MAX - 1 || !JM_ARRAY_PUSH(entries->items, entries->count))
        return -ENOMEM;
    size_t at = entries->count - 1;
    while (!entries->unsorted && at > 0 && precedes(entry, entries->items[at - 1])) {
        entries->items[at] = entries->items[at - 1];
        entries->unsorted = entries->count - --at > FEW;
    }
    entries->items[at] = entry;
    touch(entries, entry.time);
    return 0;
}

void jm_entries_remove(struct jm_entries *entries, struct jm_entry entry)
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
static void merge_sort(struct jm_entry *items, size_t count, struct jm_entry *scratch)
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

/* Marks the repeats among entries of one instant. */
static int mark_duplicates(struct jm_entry *items, size_t count)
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
    struct jm_entry *items = entries->items;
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
    entries->count = kept;
    return 0;
}

int jm_entries_settle(struct jm_entries *entries)
{
    if (!entries->unsettled)
        return 0;
    /* Whatever is out of order is no earlier than this time, so bisection holds. */
    size_t first = jm_entries_before(entries, entries->unsettled_time);
    if (entries->unsorted) {
        size_t count = entries->count - first;
        struct jm_entry *scratch = reallocarray(NULL, count / 2 + 1, sizeof *scratch);
        if (!scratch)
            return -ENOMEM;
        merge_sort(entries->items + first, count, scratch);
        free(scratch);
    }
    if (!entries->changed || entries->unsettled_time < entries->changed_time)
        entries->changed_time = entries->unsettled_time;
    entries->changed = true;
    entries->unsettled = entries->unsorted = false;
    return compact(entries, first);
}

double jm_entries_take_change(struct jm_entries *entries)
{
    double time = entries->changed ? entries->changed_time : INFINITY;
    entries->changed = false;
    return time;
}
