/* Log entries, 16 bytes each, kept in order of time and free of duplicates. */
#ifndef JM_ANALYSIS_LEDGER_ENTRIES_H
#define JM_ANALYSIS_LEDGER_ENTRIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "analysis/ledger/search.h"

#define JM_ENTRY_MAX_VALUE ((UINT64_C(1) << 59) - 1)

/* With the meaning of the entry's value. */
enum jm_packed_entry_kind {
    JM_ENTRY_STEP,          /* Its number. */
    JM_ENTRY_BEGIN,         /* A span's key. */
    JM_ENTRY_BLOCKING_LOAD, /* A begin that was said to block. */
    JM_ENTRY_END,
    JM_ENTRY_SLICES, /* A key. */
    JM_ENTRY_STEPS_UNKNOWN,
    JM_ENTRY_REPORT, /* One host's account of a checkpoint operation: a key. */
    JM_ENTRY_PROCESS_START,
    JM_ENTRY_JOB_START,
    JM_ENTRY_PROCESS_END, /* 1 if it failed. */
    JM_ENTRY_JOB_END,
    JM_ENTRY_SAVE, /* Merged reports: see jm_operation_seconds(). */
    JM_ENTRY_RESTORE,
};

struct jm_packed_entry {
    double time;
    uint64_t bits; /* From the lowest: 4 for the kind, 1 for "removed", 59 for the value. */
};

static inline struct jm_packed_entry
jm_packed_entry_make(double time, enum jm_packed_entry_kind kind, uint64_t value)
{
    return (struct jm_packed_entry){time, value << 5 | kind};
}

static inline enum jm_packed_entry_kind jm_packed_entry_kind(struct jm_packed_entry entry)
{
    return (enum jm_packed_entry_kind)(entry.bits & 15);
}

static inline uint64_t jm_packed_entry_value(struct jm_packed_entry entry)
{
    return entry.bits >> 5;
}

/* All zeroes is empty. Entries of one instant stay in their order of arrival. */
struct jm_entries {
    struct jm_packed_entry *items;
    size_t count;
    size_t sorted_count; /* The rest wait to be sorted in. */
    bool unsettled, changed;
    double unsettled_time, changed_time;
};

int jm_entries_add(struct jm_entries *entries, struct jm_packed_entry entry);

/* Takes effect at the next settling. Nothing may have been added since the last. */
void jm_entries_remove(struct jm_entries *entries, struct jm_packed_entry entry);

/* Sorts, and drops duplicates, as far back as the changes reach. Read `items` only after it. */
int jm_entries_settle(struct jm_entries *entries);

/* The earliest time that changed since the last call, or INFINITY. */
double jm_entries_take_change(struct jm_entries *entries);

static inline size_t jm_entries_before(const struct jm_entries *entries, double time)
{
    return JM_COUNT_BELOW(entries->items, entries->count, time, time);
}

#endif
