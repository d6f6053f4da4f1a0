/* What restarts and input cost, for the rules that find causes. */
#include "analysis/ledger/book.h"

static double first_step_time(const struct jm_ledger *ledger, size_t attempt)
{
    for (size_t i = ledger->run_segment; i < ledger->segment_count; i++)
        if (ledger->segments[i].attempt == attempt)
            return jm_step_time(ledger, ledger->segments[i].first);
    return NAN;
}

static double wasted_in(const struct jm_ledger *ledger, size_t attempt)
{
    double seconds = 0;
    for (size_t i = ledger->run_segment; i < ledger->segment_count; i++) {
        const struct jm_step_segment *segment = &ledger->segments[i];
        if (segment->attempt == attempt)
            seconds +=
                jm_net_seconds(ledger, jm_segment_time(ledger, segment, jm_kept_end(segment)),
                               jm_segment_time(ledger, segment, segment->end));
    }
    return seconds;
}

bool jm_ledger_break_at(const struct jm_ledger *ledger, double time, struct jm_ledger_break *out)
{
    size_t after = JM_COUNT_UP_TO(ledger->attempts, ledger->attempt_count, start_time, time);
    if (after <= ledger->run_attempt)
        return false;
    const struct jm_attempt *attempt = &ledger->attempts[after - 1];
    *out = (struct jm_ledger_break){.restarted = after < ledger->attempt_count};
    if (out->restarted) {
        const struct jm_attempt *next = attempt + 1;
        out->redone_seconds = wasted_in(ledger, after - 1);
        out->down_seconds = fmax(0, next->start_time - attempt->end_time);
        out->startup_seconds =
            fmin(first_step_time(ledger, after), next->end_time) - next->start_time;
        return true;
    }
    size_t saves = JM_COUNT_UP_TO(ledger->saves, ledger->save_count, time, attempt->end_time);
    out->saved = saves > 0 && ledger->saves[saves - 1].time >= attempt->start_time;
    out->redone_seconds = fmax(
        0, attempt->end_time - (out->saved ? ledger->saves[saves - 1].end : attempt->start_time));
    return true;
}

struct jm_input_waits jm_ledger_input_waits(const struct jm_ledger *ledger)
{
    struct jm_input_waits waits = {.start_time = NAN, .end_time = NAN};
    for (size_t i = ledger->run_segment; i < ledger->segment_count; i++) {
        const struct jm_step_segment *segment = &ledger->segments[i];
        if (segment->end - segment->first < 2)
            continue;
        double from = jm_step_time(ledger, segment->first + 1);
        double to = jm_segment_time(ledger, segment, segment->end);
        waits.seconds += jm_timeline_seconds(&ledger->accounts[JM_ACCOUNT_LOAD], from, to);
        waits.stepping_seconds += to - from;
        waits.steps +=
            jm_step_number(ledger, segment->end - 1) - jm_step_number(ledger, segment->first);
        waits.start_time = fmin(waits.start_time, from);
        waits.end_time = to;
    }
    return waits;
}
