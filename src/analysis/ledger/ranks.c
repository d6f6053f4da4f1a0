/* Entries do not say which rank wrote them, so a second start looks like a restart. But if the
 * steps that follow come in n copies, then n starts close together are one. */
#include "analysis/ledger/book.h"

enum {
    SAMPLED_ENTRIES = 4096
};

/* How many copies of each step were logged between two times; 0 if there is no step. */
static size_t copies_between(const struct jm_entries *entries, double from, double to)
{
    size_t steps = 0, records = 0, falls = 0;
    uint64_t highest = 0, previous = 0;
    size_t first = jm_entries_before(entries, from), end = jm_entries_before(entries, to);
    for (size_t i = first; i < end && i < first + SAMPLED_ENTRIES; i++) {
        if (jm_packed_entry_kind(entries->items[i]) != JM_ENTRY_STEP)
            continue;
        uint64_t number = jm_packed_entry_value(entries->items[i]);
        if (steps == 0 || number > highest) {
            highest = number;
            records++;
        }
        falls += steps++ > 0 && number <= previous;
        previous = number;
    }
    if (steps == 0)
        return 0;
    /* A rollback repeats many numbers too, but falls only once. */
    if (falls < 2 || falls * 4 < steps)
        return 1;
    return (size_t)ceil((double)steps / (double)records - 0.25);
}

/* The start of the same kind before `index`, if it could be another rank's; else `index`. */
static size_t close_start_before(const struct jm_ledger *ledger,
                                 const struct jm_observed_attempt *observed, size_t index)
{
    const struct jm_packed_entry *lives = ledger->lives.items;
    double earliest = lives[index].time - JM_RANK_SKEW_SECONDS;
    size_t begun = JM_COUNT_UP_TO(observed, ledger->observed_count, start_time, lives[index].time);
    if (begun > 1)
        earliest = fmax(earliest, observed[begun - 2].end_time);
    for (size_t i = index; i-- > 0 && lives[i].time >= earliest;) {
        if (jm_packed_entry_kind(lives[i]) >= JM_ENTRY_PROCESS_END)
            break;
        if (lives[i].bits == lives[index].bits)
            return i;
    }
    return index;
}

static void find_echoes_of(const struct jm_ledger *ledger, enum jm_packed_entry_kind kind,
                           const struct jm_observed_attempt *observed, unsigned char *echoes)
{
    const struct jm_packed_entry *lives = ledger->lives.items;
    size_t ranks = 1, missing = 0;
    double next_time = INFINITY;
    for (size_t i = ledger->lives.count; i-- > 0;) {
        if (jm_packed_entry_kind(lives[i]) != kind)
            continue;
        size_t before = close_start_before(ledger, observed, i);
        if (before != i && missing == 0) {
            /* Starts that never reached a step are taken to have as many ranks as the next. */
            size_t copies = copies_between(&ledger->entries, lives[i].time, next_time);
            ranks = copies ? copies : ranks;
            missing = ranks - 1;
        }
        if (before != i && missing > 0 &&
            copies_between(&ledger->entries, lives[before].time, lives[i].time) < ranks) {
            echoes[i] = JM_ECHO_REPEAT;
            echoes[before] = JM_ECHO_FIRST;
            missing--;
        } else {
            missing = 0;
        }
        next_time = lives[i].time;
    }
}

void jm_find_echoes(const struct jm_ledger *ledger, const struct jm_observed_attempt *observed,
                    unsigned char *echoes)
{
    find_echoes_of(ledger, JM_ENTRY_PROCESS_START, observed, echoes);
    find_echoes_of(ledger, JM_ENTRY_JOB_START, observed, echoes);
}
