/* Tells a clock that fell from entries that merely came late. Late entries fit in among the others;
 * after a fall, the job goes on while its times go back. Only an orderly log is evidence. */
#include <errno.h>

#include "analysis/ledger/book.h"
#include "base/array.h"

enum {
    ORDERLY_STEPS = 3,
    MAX_SUSPECTS = 4096,
    NEIGHBOURS = 64
};

/* Times this close together say nothing about their order. */
#define SLACK_SECONDS 2.0

static struct jm_entries *home_of(struct jm_ledger *ledger, struct jm_packed_entry entry)
{
    enum jm_packed_entry_kind kind = jm_packed_entry_kind(entry);
    if (kind == JM_ENTRY_REPORT)
        return &ledger->reports;
    return kind >= JM_ENTRY_PROCESS_START ? &ledger->lives : &ledger->entries;
}

static int store(struct jm_ledger *ledger, struct jm_packed_entry entry)
{
    if (entry.time > ledger->clock.latest_time)
        ledger->clock.latest_time = entry.time;
    return jm_entries_add(home_of(ledger, entry), entry);
}

static int begin_era(struct jm_clock_repair *clock, double logged_time, double offset, bool restart)
{
    struct jm_era *era = JM_ARRAY_PUSH(clock->eras, clock->era_count);
    if (!era)
        return -ENOMEM;
    *era = (struct jm_era){logged_time, offset, restart};
    clock->offset = offset;
    return 0;
}

static bool continues(const struct jm_step_chain *chain, uint64_t number)
{
    return chain->length > 0 && number > chain->last_number &&
           (chain->length <= 2 || number - chain->last_number == chain->stride);
}

static void extend(struct jm_step_chain *chain, uint64_t number, double time)
{
    if (continues(chain, number) && time >= chain->last_time) {
        chain->length++;
        chain->stride = number - chain->last_number;
        chain->gap_before = chain->gap;
        chain->gap = time - chain->last_time;
    } else {
        *chain = (struct jm_step_chain){.length = 1, .first_number = number, .first_time = time};
    }
    chain->last_number = number;
    chain->last_time = time;
}

/* Whether a step falls just after its own copy or its predecessor: 1, 0 or -ENOMEM. */
static int fits_in(struct jm_ledger *ledger, uint64_t number, double time)
{
    if (jm_entries_settle(&ledger->entries) < 0)
        return -ENOMEM;
    const struct jm_entries *entries = &ledger->entries;
    size_t end = JM_COUNT_UP_TO(entries->items, entries->count, time, time);
    for (size_t i = end, seen = 0; i-- > 0 && seen < NEIGHBOURS;) {
        seen += jm_packed_entry_kind(entries->items[i]) < JM_ENTRY_SAVE;
        uint64_t found = jm_packed_entry_value(entries->items[i]);
        if (jm_packed_entry_kind(entries->items[i]) == JM_ENTRY_STEP)
            return found == number || found + ledger->clock.chain.stride == number;
    }
    return 0;
}

/* Whether the suspect start, given its first step, came after the chain in spite of its time. */
static bool restarted_behind(const struct jm_clock_repair *clock, uint64_t number, double time)
{
    const struct jm_step_chain *chain = &clock->chain;
    double start = clock->suspects[0].time;
    bool further = number > chain->first_number;
    if (time < start)
        return false;
    if (start <= chain->first_time)
        return further && time < chain->last_time;
    if (continues(chain, number) && time >= chain->last_time &&
        time - chain->last_time <= 2 * chain->gap)
        return false;
    /* A start soon after the first step, at that same step, is a slow rank's. */
    double soon = fmin(JM_RANK_SKEW_SECONDS, (chain->last_time - chain->first_time) / 2);
    return further || start > chain->first_time + fmax(soon, SLACK_SECONDS);
}

/* The downtime cannot be known, so the restart is put just after everything before it. */
static int move_suspects(struct jm_ledger *ledger)
{
    struct jm_clock_repair *clock = &ledger->clock;
    if (jm_entries_settle(&ledger->entries) < 0 || jm_entries_settle(&ledger->lives) < 0 ||
        jm_entries_settle(&ledger->reports) < 0)
        return -ENOMEM;
    double start = clock->suspects[0].time;
    double shift = clock->latest_time - start + 1e-4;
    for (size_t i = 0; i < clock->suspect_count; i++)
        jm_entries_remove(home_of(ledger, clock->suspects[i]), clock->suspects[i]);
    for (size_t i = 0; i < clock->suspect_count; i++) {
        clock->suspects[i].time += shift;
        if (store(ledger, clock->suspects[i]) < 0)
            return -ENOMEM;
    }
    clock->chain.length = 0;
    return begin_era(clock, start - clock->offset, clock->offset + shift, true);
}

static int judge_suspects(struct jm_ledger *ledger, uint64_t number, double time)
{
    int rc = 0;
    if (restarted_behind(&ledger->clock, number, time)) {
        rc = time < ledger->clock.chain.last_time ? fits_in(ledger, number, time) : 0;
        if (rc == 0)
            rc = move_suspects(ledger);
    }
    ledger->clock.suspect_count = 0;
    return rc;
}

/* The chain's next step has an earlier time than its last. */
static int judge_fall(struct jm_ledger *ledger, uint64_t number, double logged_time)
{
    struct jm_clock_repair *clock = &ledger->clock;
    const struct jm_step_chain *chain = &clock->chain;
    double time = logged_time + clock->offset, before_last = chain->last_time - chain->gap;
    /* If the last step leapt ahead and this one is back in line, only that one was wrong. */
    if (chain->gap > 3 * chain->gap_before && time > before_last &&
        time < before_last + 3 * chain->gap_before)
        return 0;
    int rc = fits_in(ledger, number, time);
    if (rc != 0)
        return rc;
    double expected = chain->last_time + fmin(chain->gap, chain->gap_before);
    return begin_era(clock, logged_time, fmax(expected, clock->latest_time) - logged_time, false);
}

static int check_step(struct jm_ledger *ledger, uint64_t number, double logged_time)
{
    struct jm_clock_repair *clock = &ledger->clock;
    const struct jm_step_chain *chain = &clock->chain;
    if (clock->suspect_count > 0)
        return judge_suspects(ledger, number, logged_time + clock->offset);
    if (chain->length < ORDERLY_STEPS || !continues(chain, number))
        return 0;
    if (logged_time + clock->offset < chain->last_time)
        return judge_fall(ledger, number, logged_time);
    double expected = chain->last_time + chain->gap;
    if (clock->offset > 2 * chain->gap && fabs(logged_time - expected) < chain->gap / 2)
        return begin_era(clock, logged_time, 0, false); /* The clock was put right again. */
    return 0;
}

static int check_other(struct jm_clock_repair *clock, struct jm_packed_entry entry)
{
    enum jm_packed_entry_kind kind = jm_packed_entry_kind(entry);
    bool starts = kind == JM_ENTRY_JOB_START || kind == JM_ENTRY_PROCESS_START;
    if (starts && clock->offset != 0 && entry.time > clock->latest_time &&
        begin_era(clock, entry.time, 0, true) < 0)
        return -ENOMEM;
    double time = entry.time + clock->offset;
    if (kind >= JM_ENTRY_PROCESS_END && clock->suspect_count == 0 &&
        clock->chain.length >= ORDERLY_STEPS && time > clock->chain.first_time &&
        time < clock->chain.last_time - clock->chain.gap) /* An end amid steps that preceded it. */
        return begin_era(clock, entry.time, clock->latest_time - entry.time, false);
    entry.time = time;
    bool early =
        starts && clock->chain.length >= ORDERLY_STEPS && entry.time < clock->chain.last_time;
    if (!early && clock->suspect_count == 0) {
        if (starts)
            clock->chain.length = 0;
        return 0;
    }
    if (clock->suspect_count == MAX_SUSPECTS) {
        clock->suspect_count = 0;
        return 0;
    }
    struct jm_packed_entry *slot = JM_ARRAY_PUSH(clock->suspects, clock->suspect_count);
    if (!slot)
        return -ENOMEM;
    *slot = entry;
    /* A process's begin is written after entries that it precedes. */
    if (starts && entry.time < clock->suspects[0].time) {
        *slot = clock->suspects[0];
        clock->suspects[0] = entry;
    }
    return 0;
}

static int file_step(struct jm_ledger *ledger, struct jm_packed_entry entry)
{
    if (check_step(ledger, jm_packed_entry_value(entry), entry.time) < 0)
        return -ENOMEM;
    entry.time += ledger->clock.offset;
    extend(&ledger->clock.chain, jm_packed_entry_value(entry), entry.time);
    if (entry.time < ledger->first_step_time)
        ledger->first_step_time = entry.time;
    return store(ledger, entry);
}

int jm_clock_file(struct jm_ledger *ledger, struct jm_packed_entry entry)
{
    struct jm_clock_repair *clock = &ledger->clock;
    if (jm_packed_entry_kind(entry) == JM_ENTRY_STEP)
        return file_step(ledger, entry);
    if (jm_packed_entry_kind(entry) >= JM_ENTRY_PROCESS_START) {
        /* A start or end that is delivered again is no evidence. */
        struct jm_packed_entry logged = entry;
        size_t known = clock->lives_seen.count;
        const struct jm_key *key = jm_keys_intern(&clock->lives_seen, &logged, sizeof logged);
        if (!key || key->id < known)
            return key ? 0 : -ENOMEM;
    }
    if (check_other(clock, entry) < 0)
        return -ENOMEM;
    entry.time += clock->offset;
    return store(ledger, entry);
}

/* How many eras had begun when the attempt started. */
static size_t eras_before(const struct jm_clock_repair *clock,
                          const struct jm_observed_attempt *attempts, size_t count, size_t index)
{
    const struct jm_observed_attempt *attempt = &attempts[index];
    double next_start = index + 1 < count ? attempts[index + 1].start_time : INFINITY;
    size_t begun = 0;
    for (size_t i = 0; i < clock->era_count; i++) {
        const struct jm_era *era = &clock->eras[i];
        double first = era->start_time + SLACK_SECONDS;
        if (era->restart && attempt->start_time <= first && next_start > first &&
            !(attempt->end_time < era->start_time))
            return i + 1;
        if (era->start_time + era->offset <= attempt->start_time ||
            (index > 0 && attempts[index - 1].end_time >= era->start_time &&
             attempts[index - 1].end_time <= attempt->start_time))
            begun = i + 1;
    }
    return begun;
}

void jm_clock_place(const struct jm_clock_repair *clock, struct jm_observed_attempt *attempts,
                    size_t count)
{
    /* Backwards, and from a copy of the neighbour, since each is judged among unmoved ones. */
    struct jm_observed_attempt next = {.start_time = INFINITY, .end_time = INFINITY};
    for (size_t i = count; clock->era_count > 0 && i-- > 0;) {
        struct jm_observed_attempt around[] = {attempts[i ? i - 1 : 0], attempts[i], next};
        size_t begun = i ? eras_before(clock, around, 3, 1) : eras_before(clock, around + 1, 2, 0);
        double offset = begun ? clock->eras[begun - 1].offset : 0;
        next = attempts[i];
        attempts[i].start_time += offset;
        for (; begun < clock->era_count && !clock->eras[begun].restart &&
               clock->eras[begun].start_time <= attempts[i].end_time;
             begun++)
            offset = clock->eras[begun].offset;
        attempts[i].end_time += offset;
    }
}
