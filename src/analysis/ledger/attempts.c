/* Finds the attempts. What `run` observed holds processes, which hold logged job starts: the first
 * of each inside the one above is the same attempt, and a later one is a restart. */
#include <errno.h>
#include <stdlib.h>

#include "analysis/ledger/book.h"
#include "base/array.h"

/* The kernel gives a process's start coarsely, so it may seem to precede its own launch. */
#define EARLY_START_SECONDS 2.0

struct draft {
    double start_time;
    double job_end_time, process_end_time; /* The last of each, or NAN. */
    const struct jm_observed_attempt *observed;
    bool has_process, has_job, failed, several_ranks;
};

struct drafts {
    struct draft *items;
    size_t count;
};

static struct draft *open_draft(struct drafts *drafts, double time,
                                const struct jm_observed_attempt *observed)
{
    struct draft *draft = JM_ARRAY_PUSH(drafts->items, drafts->count);
    if (draft)
        *draft = (struct draft){time, NAN, NAN, .observed = observed};
    return draft;
}

static bool nothing_between(const struct jm_ledger *ledger, double from, double to)
{
    return jm_entries_before(&ledger->entries, from) == jm_entries_before(&ledger->entries, to);
}

/* Whether the start is the draft's own, seen at another level. */
static bool belongs(const struct jm_ledger *ledger, const struct draft *draft, bool process,
                    double time)
{
    if (!isnan(draft->process_end_time) || (process ? draft->has_process : draft->has_job))
        return false;
    if (!process)
        return draft->observed || draft->has_process;
    return isnan(draft->job_end_time) &&
           (draft->observed || nothing_between(ledger, draft->start_time, time));
}

static int take_start(const struct jm_ledger *ledger, struct drafts *drafts,
                      struct jm_packed_entry entry, enum jm_echo echo)
{
    if (echo == JM_ECHO_REPEAT)
        return 0;
    bool process = jm_packed_entry_kind(entry) == JM_ENTRY_PROCESS_START;
    struct draft *draft = drafts->count ? &drafts->items[drafts->count - 1] : NULL;
    const struct jm_observed_attempt *observed = draft ? draft->observed : NULL;
    if (observed && entry.time > observed->end_time) {
        observed = NULL;
        draft = NULL;
    }
    if (!draft || !belongs(ledger, draft, process, entry.time))
        draft = open_draft(drafts, entry.time, observed);
    if (!draft)
        return -ENOMEM;
    *(process ? &draft->has_process : &draft->has_job) = true;
    draft->several_ranks |= echo == JM_ECHO_FIRST;
    return 0;
}

static void take_end(struct drafts *drafts, struct jm_packed_entry entry)
{
    if (drafts->count == 0)
        return;
    struct draft *draft = &drafts->items[drafts->count - 1];
    bool process = jm_packed_entry_kind(entry) == JM_ENTRY_PROCESS_END;
    *(process ? &draft->process_end_time : &draft->job_end_time) = entry.time;
    draft->failed |= jm_packed_entry_value(entry) != 0;
}

/* Whether `entry` comes after the observed attempt's start, in truth. */
static bool follows(const struct jm_ledger *ledger, struct jm_packed_entry entry,
                    const struct jm_observed_attempt *observed, bool first)
{
    if (entry.time >= observed->start_time)
        return true;
    return jm_packed_entry_kind(entry) < JM_ENTRY_PROCESS_END &&
           entry.time > observed->start_time - EARLY_START_SECONDS &&
           (first || entry.time > observed[-1].end_time) &&
           nothing_between(ledger, entry.time, observed->start_time);
}

/* Where to add a start, if none precedes the first step; else INFINITY. */
static double missing_start(const struct jm_ledger *ledger,
                            const struct jm_observed_attempt *observed)
{
    double start = ledger->observed_count ? observed[0].start_time : INFINITY;
    for (size_t i = 0; i < ledger->lives.count && ledger->lives.items[i].time < start; i++)
        if (jm_packed_entry_kind(ledger->lives.items[i]) < JM_ENTRY_PROCESS_END)
            start = ledger->lives.items[i].time;
    if (start < INFINITY && start <= ledger->first_step_time)
        return INFINITY;
    return fmin(ledger->entries.count ? ledger->entries.items[0].time : INFINITY,
                ledger->lives.count ? ledger->lives.items[0].time : INFINITY);
}

/* Takes the lives of one instant, the starts before the ends. */
static int take_instant(const struct jm_ledger *ledger, const unsigned char *echoes, size_t *index,
                        struct drafts *drafts)
{
    const struct jm_entries *lives = &ledger->lives;
    size_t first = *index;
    for (; *index < lives->count && lives->items[*index].time == lives->items[first].time; ++*index)
        if (jm_packed_entry_kind(lives->items[*index]) < JM_ENTRY_PROCESS_END &&
            take_start(ledger, drafts, lives->items[*index], (enum jm_echo)echoes[*index]) < 0)
            return -ENOMEM;
    for (size_t i = first; i < *index; i++)
        if (jm_packed_entry_kind(lives->items[i]) >= JM_ENTRY_PROCESS_END)
            take_end(drafts, lives->items[i]);
    return 0;
}

static int draft_all(const struct jm_ledger *ledger, const struct jm_observed_attempt *observed,
                     const unsigned char *echoes, struct drafts *drafts)
{
    double added = missing_start(ledger, observed);
    if (added < INFINITY && !open_draft(drafts, added, NULL))
        return -ENOMEM;
    const struct jm_entries *lives = &ledger->lives;
    for (size_t life = 0, seen = 0; life < lives->count || seen < ledger->observed_count;) {
        if (seen < ledger->observed_count &&
            (life == lives->count || follows(ledger, lives->items[life], &observed[seen], !seen))) {
            if (!open_draft(drafts, observed[seen].start_time, &observed[seen]))
                return -ENOMEM;
            seen++;
        } else if (take_instant(ledger, echoes, &life, drafts) < 0) {
            return -ENOMEM;
        }
    }
    return 0;
}

/* The last entry or end of an operation, among those that start before `limit`. */
static double last_sign_of_life(const struct jm_ledger *ledger, double limit)
{
    size_t entries = jm_entries_before(&ledger->entries, limit);
    size_t lives = jm_entries_before(&ledger->lives, limit);
    size_t operations =
        JM_COUNT_BELOW(ledger->operations, ledger->operation_count, first_start, limit);
    return fmax(fmax(entries ? ledger->entries.items[entries - 1].time : -INFINITY,
                     lives ? ledger->lives.items[lives - 1].time : -INFINITY),
                operations ? ledger->operations[operations - 1].latest_end : -INFINITY);
}

static struct jm_attempt conclude(const struct jm_ledger *ledger, const struct draft *draft,
                                  const struct draft *next, double now)
{
    double logged_end = fmax(draft->job_end_time, draft->process_end_time);
    struct jm_attempt attempt = {
        .start_time = draft->start_time,
        .end_time = logged_end,
        .next_start_time = next ? next->start_time : INFINITY,
        .finished = !isnan(logged_end) && !draft->failed,
        .several_ranks = draft->several_ranks,
        .submit_time = NAN,
        .grant_time = NAN,
    };
    if (draft->observed && draft->observed->was_queued) {
        attempt.submit_time = draft->observed->start_time - draft->observed->since_submit_seconds;
        attempt.grant_time = draft->observed->start_time - draft->observed->since_grant_seconds;
    }
    if (draft->observed && (!next || next->observed != draft->observed)) {
        attempt.end_time = draft->observed->end_time;
        if (!isnan(attempt.end_time))
            attempt.finished = draft->observed->completed;
    }
    attempt.open = isnan(attempt.end_time);
    if (attempt.open)
        attempt.end_time =
            fmax(last_sign_of_life(ledger, attempt.next_start_time), next ? NAN : now);
    attempt.end_time = fmax(attempt.start_time, fmin(attempt.end_time, attempt.next_start_time));
    double done = isnan(draft->job_end_time) ? draft->process_end_time : draft->job_end_time;
    attempt.steps_end_time = fmax(attempt.start_time, fmin(done, attempt.end_time));
    return attempt;
}

static double earlier_if_changed(double a, double b)
{
    return a == b ? INFINITY : fmin(a, b);
}

static double first_difference(const struct jm_attempt *a, const struct jm_attempt *b)
{
    if (a->start_time != b->start_time || a->several_ranks != b->several_ranks)
        return fmin(a->start_time, b->start_time);
    return fmin(fmin(earlier_if_changed(a->end_time, b->end_time),
                     earlier_if_changed(a->steps_end_time, b->steps_end_time)),
                earlier_if_changed(a->next_start_time, b->next_start_time));
}

static int replace_attempts(struct jm_ledger *ledger, const struct drafts *drafts, double now,
                            double *changed_time)
{
    struct jm_attempt *attempts = calloc(drafts->count + 1, sizeof *attempts);
    if (!attempts)
        return -ENOMEM;
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft *draft = &drafts->items[i];
        attempts[i] = conclude(ledger, draft, i + 1 < drafts->count ? draft + 1 : NULL, now);
        *changed_time =
            fmin(*changed_time, i < ledger->attempt_count
                                    ? first_difference(&attempts[i], &ledger->attempts[i])
                                    : attempts[i].start_time);
    }
    if (drafts->count < ledger->attempt_count)
        *changed_time = fmin(*changed_time, ledger->attempts[drafts->count].start_time);
    free(ledger->attempts);
    ledger->attempts = attempts;
    ledger->attempt_count = drafts->count;
    return 0;
}

static int by_start(const void *a, const void *b)
{
    const struct jm_observed_attempt *left = a, *right = b;
    return (left->start_time > right->start_time) - (left->start_time < right->start_time);
}

int jm_attempts_update(struct jm_ledger *ledger, double now, double *changed_time)
{
    size_t count = ledger->observed_count;
    struct jm_observed_attempt *observed = calloc(count + 1, sizeof *observed);
    unsigned char *echoes = calloc(ledger->lives.count + 1, 1);
    struct drafts drafts = {0};
    int rc = -ENOMEM;
    if (observed && echoes) {
        if (count)
            memcpy(observed, ledger->observed, count * sizeof *observed);
        jm_clock_place(&ledger->clock, observed, count);
        qsort(observed, count, sizeof *observed, by_start);
        jm_find_echoes(ledger, observed, echoes);
        rc = draft_all(ledger, observed, echoes, &drafts);
    }
    if (rc == 0)
        rc = replace_attempts(ledger, &drafts, now + ledger->clock.offset, changed_time);
    free(drafts.items);
    free(echoes);
    free(observed);
    return rc;
}
