/* Step times: the ideal, and the deviation from it. Only kept, closed steps of the latest run have
 * a time, so a step that was done again counts once. */
#include <errno.h>
#include <stdlib.h>

#include "analysis/ledger/book.h"

enum {
    RECENT_STEPS = 100,
    BASELINE_STEPS = 1000
};

/* An entry that stands for several steps gives their mean. */
static inline double seconds_of(const struct jm_ledger *ledger, size_t step)
{
    double seconds = jm_step_time(ledger, step + 1) - jm_step_time(ledger, step);
    uint64_t width = jm_step_number(ledger, step + 1) - jm_step_number(ledger, step);
    return width == 1 ? seconds : seconds / (double)width;
}

int jm_pace_update(struct jm_ledger *ledger, double changed_time)
{
    size_t first = jm_steps_before(ledger, changed_time);
    for (size_t i = 0; i < ledger->segment_count; i++) {
        const struct jm_step_segment *segment = &ledger->segments[i];
        size_t timed_end = i < ledger->run_segment ? 0 : jm_timed_end(segment);
        for (size_t at = first > segment->first ? first : segment->first; at < segment->end; at++) {
            struct jm_step *step = &ledger->steps[at];
            if (step->duration)
                jm_durations_remove(&ledger->durations, step->duration);
            step->duration = at < timed_end ? jm_duration_pack(seconds_of(ledger, at)) : 0;
            if (step->duration && jm_durations_add(&ledger->durations, step->duration) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

/* Writes the latest step times, the newest first, and returns how many. */
static size_t latest_times(const struct jm_ledger *ledger, double *times, size_t wanted)
{
    size_t count = 0;
    for (size_t i = ledger->segment_count; i-- > ledger->run_segment && count < wanted;) {
        const struct jm_step_segment *segment = &ledger->segments[i];
        for (size_t step = jm_timed_end(segment); step-- > segment->first && count < wanted;)
            times[count++] = seconds_of(ledger, step);
    }
    return count;
}

static int rising(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* Sorts the values, and interpolates. `share` is below 1. */
static double percentile(double *values, size_t count, double share)
{
    qsort(values, count, sizeof *values, rising);
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    return values[below] + (values[below + 1] - values[below]) * (place - (double)below);
}

static double deviation(double *times, size_t count, double ideal)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        times[i] = fabs(times[i] - ideal);
        sum += times[i];
    }
    if (count < RECENT_STEPS)
        return count ? sum / (double)count : NAN;
    double recent = percentile(times, RECENT_STEPS, 0.9);
    if (count < RECENT_STEPS + BASELINE_STEPS)
        return recent;
    return fmax(0, recent - percentile(times + RECENT_STEPS, BASELINE_STEPS, 0.5));
}

void jm_pace_fill(const struct jm_ledger *ledger, double ideal_seconds, struct jm_goodput *out)
{
    double times[RECENT_STEPS + BASELINE_STEPS];
    size_t count = latest_times(ledger, times, RECENT_STEPS + BASELINE_STEPS);
    if (!(ideal_seconds > 0 && isfinite(ideal_seconds))) {
        /* Of two times neither is an outlier, though the first holds the start-up. */
        bool starting = count == 2 && times[1] > 2 * times[0];
        ideal_seconds = starting ? times[0] : jm_durations_typical_seconds(&ledger->durations);
    }
    out->ideal_step_seconds = ideal_seconds;
    out->step_time_deviation_seconds = deviation(times, count, ideal_seconds);
}

void jm_ledger_each_step(const struct jm_ledger *ledger, uint64_t first_step,
                         void (*visit)(void *context, uint64_t step, double seconds), void *context)
{
    if (ledger->failed || ledger->entries.unsettled || ledger->entries.changed)
        return;
    for (size_t i = ledger->run_segment; i < ledger->segment_count; i++) {
        const struct jm_step_segment *segment = &ledger->segments[i];
        size_t step = jm_segment_find(ledger, segment, first_step);
        for (; step < jm_timed_end(segment); step++) {
            visit(context, jm_step_number(ledger, step), seconds_of(ledger, step));
            first_step = jm_step_number(ledger, step) + 1;
        }
    }
}
