/* How far the run has come, what each attempt did, and when it will be done. */
#include <errno.h>
#include <stdlib.h>

#include "analysis/ledger/book.h"

/* An ETA needs the first many steps since the resume, and with fewer than the second, even ones. */
enum {
    FEWEST_STEPS = 3,
    PLENTY_OF_STEPS = 30
};

/* Whether the segment's mean step, without its first, is likely to be within 10% of the truth. */
static bool pace_is_known(const struct jm_ledger *ledger, const struct jm_step_segment *segment,
                          double mean)
{
    size_t first = segment->first + 1, end = jm_timed_end(segment);
    if (end < first + FEWEST_STEPS || end >= first + PLENTY_OF_STEPS)
        return end >= first + PLENTY_OF_STEPS;
    double count = (double)(end - first), squares = 0;
    for (size_t step = first; step < end; step++) {
        double net =
            jm_net_seconds(ledger, jm_step_time(ledger, step), jm_step_time(ledger, step + 1));
        double width = (double)(jm_step_number(ledger, step + 1) - jm_step_number(ledger, step));
        squares += (net / width - mean) * (net / width - mean);
    }
    /* Three standard errors, and more while the spread itself rests on few steps. */
    return (3 + 9 / (count - 1)) * sqrt(squares / (count - 1) / count) <= 0.1 * mean;
}

/* The speed is this segment's, since a resumed job may be on other hardware. Checkpoints and
 * evaluations are rare, so their cost a step is the whole run's. */
static double eta_seconds(const struct jm_ledger *ledger, const struct jm_goodput *out)
{
    const struct jm_attempt *attempt = &ledger->attempts[ledger->attempt_count - 1];
    const struct jm_step_segment *segment = &ledger->segments[ledger->segment_count - 1];
    if (out->total_steps == 0 || out->steps_unknown || out->step > out->total_steps ||
        segment->attempt != ledger->attempt_count - 1)
        return NAN;
    if (attempt->finished || !attempt->open)
        return attempt->finished && out->step + 1 >= out->total_steps ? 0 : NAN;
    struct jm_steady_steps own = jm_segment_steady(ledger, segment), run = jm_run_steady(ledger);
    if (own.width == 0 || !pace_is_known(ledger, segment, own.net_seconds / own.width))
        return NAN;
    double each = own.net_seconds / own.width + (run.seconds - run.net_seconds) / run.width;
    double under_way = attempt->end_time - jm_step_time(ledger, segment->end - 1);
    return fmax(0, (double)(out->total_steps - out->step) * each - fmin(under_way, each));
}

/* The step that a segment stopped in was not done, so not redone, unless it ran its length. */
static uint64_t redone_steps(const struct jm_ledger *ledger, const struct jm_step_segment *segment,
                             double ideal_seconds)
{
    if (segment->first_wasted == JM_NO_INDEX)
        return 0;
    uint64_t first = jm_step_number(ledger, segment->first);
    double last_seconds = jm_net_seconds(ledger, jm_step_time(ledger, segment->end - 1),
                                         jm_segment_time(ledger, segment, segment->end));
    return jm_step_number(ledger, segment->end - 1) -
           (first > segment->redone_from ? first : segment->redone_from) +
           (last_seconds >= 0.9 * ideal_seconds);
}

static int list_attempts(struct jm_ledger *ledger, struct jm_goodput *out)
{
    size_t count = ledger->attempt_count - ledger->run_attempt;
    struct jm_goodput_attempt *list = reallocarray(ledger->attempts_out, count, sizeof *list);
    if (!list)
        return -ENOMEM;
    out->attempts = ledger->attempts_out = list;
    out->attempt_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct jm_attempt *attempt = &ledger->attempts[ledger->run_attempt + i];
        list[i] = (struct jm_goodput_attempt){.start_time = attempt->start_time,
                                              .end_time = attempt->end_time,
                                              .ended_cleanly = attempt->finished};
    }
    for (size_t i = ledger->run_segment; i < ledger->segment_count; i++) {
        const struct jm_step_segment *segment = &ledger->segments[i];
        struct jm_goodput_attempt *attempt = &list[segment->attempt - ledger->run_attempt];
        if (!attempt->has_steps)
            attempt->first_step = jm_step_number(ledger, segment->first);
        attempt->has_steps = true;
        attempt->last_step = jm_step_number(ledger, segment->end - 1);
        attempt->redone_steps += redone_steps(ledger, segment, out->ideal_step_seconds);
        out->steps_unknown |= segment->unknown_since != JM_NO_INDEX;
    }
    return 0;
}

/* Scripts count from 0 or 1, and one that logs every n steps may first do so at n or n + 1. Where
 * a line marks a step's end, the first stretch that can be timed is from n + 1 to 2n. */
static bool starts_mid_training(const struct jm_ledger *ledger)
{
    const struct jm_step_segment *segment = &ledger->segments[ledger->run_segment];
    uint64_t first = jm_step_number(ledger, segment->first), width = 1;
    if (segment->first + 1 < segment->end)
        width = jm_step_number(ledger, segment->first + 1) - first;
    return segment->unknown_since == segment->first || first > width + 2;
}

int jm_progress_fill(struct jm_ledger *ledger, double now, struct jm_goodput *out)
{
    if (list_attempts(ledger, out) < 0)
        return -ENOMEM;
    out->running = ledger->attempts[ledger->attempt_count - 1].open && !isnan(now);
    out->earlier_runs = ledger->earlier_runs;
    out->total_steps = ledger->total_steps;
    out->eta_seconds = NAN;
    out->has_steps = ledger->step_count > 0;
    if (out->has_steps) {
        out->step = jm_step_number(ledger, ledger->step_count - 1);
        out->starts_mid_training = starts_mid_training(ledger);
        out->eta_seconds = eta_seconds(ledger, out);
    }
    return 0;
}
