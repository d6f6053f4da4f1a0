/* Finds the latest run, and in each run the steps that were done again. */
#include "analysis/ledger/book.h"

size_t jm_steps_before(const struct jm_ledger *ledger, double time)
{
    size_t low = 0, high = ledger->step_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (jm_step_time(ledger, middle) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t jm_segment_find(const struct jm_ledger *ledger, const struct jm_step_segment *segment,
                       uint64_t number)
{
    size_t low = segment->first, high = segment->end;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (jm_step_number(ledger, middle) < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double jm_segment_time(const struct jm_ledger *ledger, const struct jm_step_segment *segment,
                       size_t step)
{
    bool last = segment == &ledger->segments[ledger->segment_count - 1];
    if (step < segment->end || (!last && segment[1].attempt == segment->attempt))
        return jm_step_time(ledger, step);
    /* A script may go on stepping after it logged its job's end. */
    const struct jm_attempt *attempt = &ledger->attempts[segment->attempt];
    bool in_time = jm_step_time(ledger, step - 1) <= attempt->steps_end_time;
    return in_time ? attempt->steps_end_time : attempt->end_time;
}

/* Sets each segment's `opens_run`, and notes where the latest run begins. */
static void find_runs(struct jm_ledger *ledger)
{
    ledger->run_attempt = ledger->run_segment = ledger->run_step = ledger->earlier_runs = 0;
    for (size_t i = 1; i < ledger->segment_count; i++) {
        struct jm_step_segment *segment = &ledger->segments[i];
        segment->opens_run = false;
        if (segment->unknown_since != JM_NO_INDEX ||
            jm_step_number(ledger, segment->first) > jm_step_number(ledger, ledger->run_step))
            continue;
        size_t before = segment[-1].attempt;
        while (before < segment->attempt && !ledger->attempts[before].finished)
            before++;
        if (before == segment->attempt)
            continue;
        segment->opens_run = true;
        ledger->run_attempt = before + 1;
        ledger->run_segment = i;
        ledger->run_step = segment->first;
        ledger->earlier_runs++;
    }
}

static void note_change(const struct jm_ledger *ledger, size_t a, size_t b, double *changed_time)
{
    size_t step = a < b ? a : b;
    if (a != b && step < ledger->step_count)
        *changed_time = fmin(*changed_time, jm_step_time(ledger, step));
}

void jm_runs_update(struct jm_ledger *ledger, double *changed_time)
{
    size_t old_run_step = ledger->run_step;
    find_runs(ledger);
    note_change(ledger, old_run_step, ledger->run_step, changed_time);
    uint64_t lowest = UINT64_MAX;
    for (size_t i = ledger->segment_count; i-- > 0;) {
        struct jm_step_segment *segment = &ledger->segments[i];
        size_t wasted = jm_segment_find(ledger, segment, lowest);
        if (wasted == segment->end)
            wasted = JM_NO_INDEX;
        note_change(ledger, segment->first_wasted, wasted, changed_time);
        segment->first_wasted = (uint32_t)wasted;
        segment->redone_from = lowest;
        if (segment->opens_run || segment->unknown_since != JM_NO_INDEX)
            lowest = UINT64_MAX;
        else if (jm_step_number(ledger, segment->first) < lowest)
            lowest = jm_step_number(ledger, segment->first);
    }
}
