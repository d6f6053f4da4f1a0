/* Adds up the buckets over a window. The cost follows the segments and names, not the steps. */
#include <errno.h>
#include <stdlib.h>

#include "analysis/ledger/book.h"

struct jm_steady_steps jm_segment_steady(const struct jm_ledger *ledger,
                                         const struct jm_step_segment *segment)
{
    size_t first = segment->first + 1, end = jm_timed_end(segment);
    if (end <= first)
        return (struct jm_steady_steps){0};
    double from = jm_step_time(ledger, first), to = jm_step_time(ledger, end);
    return (struct jm_steady_steps){
        to - from, jm_net_seconds(ledger, from, to),
        (double)(jm_step_number(ledger, end) - jm_step_number(ledger, first))};
}

struct jm_steady_steps jm_run_steady(const struct jm_ledger *ledger)
{
    struct jm_steady_steps sum = {0};
    for (size_t i = ledger->run_segment; i < ledger->segment_count; i++) {
        struct jm_steady_steps steady = jm_segment_steady(ledger, &ledger->segments[i]);
        sum.seconds += steady.seconds;
        sum.net_seconds += steady.net_seconds;
        sum.width += steady.width;
    }
    return sum;
}

static double net_in_window(const struct jm_ledger *ledger, double from, double to,
                            const struct jm_goodput *out)
{
    return jm_net_seconds(ledger, fmax(from, out->start_time), fmin(to, out->end_time));
}

static double startup_in_window(const struct jm_ledger *ledger,
                                const struct jm_step_segment *segment, struct jm_steady_steps run,
                                const struct jm_goodput *out)
{
    struct jm_steady_steps steady = jm_segment_steady(ledger, segment);
    if (steady.width == 0)
        steady = run;
    if (steady.width == 0)
        return 0;
    size_t first = segment->first;
    double start = jm_step_time(ledger, first), end = jm_segment_time(ledger, segment, first + 1);
    uint64_t width = 1;
    if (first + 1 < segment->end)
        width = jm_step_number(ledger, first + 1) - jm_step_number(ledger, first);
    double excess = fmax(0, jm_net_seconds(ledger, start, end) -
                                steady.net_seconds / steady.width * (double)width);
    return fmin(excess, jm_net_seconds(ledger, start, fmin(end, out->end_time))) -
           fmin(excess, jm_net_seconds(ledger, start, fmin(end, out->start_time)));
}

/* The end of the steps that count as done: only a job end vouches for the very last one. */
static size_t productive_end(const struct jm_ledger *ledger, const struct jm_step_segment *segment)
{
    bool unfinished = segment->end == ledger->step_count &&
                      segment->attempt == ledger->attempt_count - 1 &&
                      !ledger->attempts[segment->attempt].finished;
    return unfinished ? segment->end - 1 : jm_kept_end(segment);
}

static void note_highest_step(const struct jm_ledger *ledger, const struct jm_step_segment *segment,
                              size_t end, double to, struct jm_goodput *out)
{
    if (jm_segment_time(ledger, segment, end) > to) {
        size_t begun = jm_steps_before(ledger, nextafter(to, INFINITY));
        end = begun ? begun - 1 : 0;
    }
    if (end > segment->first && jm_step_number(ledger, end - 1) > out->max_productive_step)
        out->max_productive_step = jm_step_number(ledger, end - 1);
}

static void add_steps(const struct jm_ledger *ledger, double from, double to,
                      struct jm_goodput *out)
{
    struct jm_steady_steps run = jm_run_steady(ledger);
    for (size_t i = ledger->run_segment; i < ledger->segment_count; i++) {
        const struct jm_step_segment *segment = &ledger->segments[i];
        double start = jm_step_time(ledger, segment->first);
        size_t end = productive_end(ledger, segment);
        if (end > segment->first) {
            double kept = net_in_window(ledger, start, jm_segment_time(ledger, segment, end), out);
            double startup = fmin(kept, fmax(0, startup_in_window(ledger, segment, run, out)));
            out->productive_seconds += kept - startup;
            out->badput_seconds[JM_BADPUT_PROGRAM_STARTUP] += startup;
            note_highest_step(ledger, segment, end, to, out);
        }
        out->badput_seconds[JM_BADPUT_WASTED_PROGRESS] +=
            net_in_window(ledger, jm_segment_time(ledger, segment, jm_kept_end(segment)),
                          jm_segment_time(ledger, segment, segment->end), out);
        out->disruptions += i > ledger->run_segment && segment[-1].attempt == segment->attempt &&
                            start > from && start <= to;
    }
}

/* What is left of the gap went by on the new nodes, before `run` began. */
static void split_restart(const struct jm_ledger *ledger, double end, const struct jm_attempt *next,
                          struct jm_goodput *out)
{
    if (isnan(next->submit_time))
        return;
    double submit = fmax(end, fmin(next->submit_time, next->start_time));
    double grant = fmax(submit, fmin(next->grant_time, next->start_time));
    out->not_submitted_seconds =
        fmax(out->not_submitted_seconds, 0) + net_in_window(ledger, end, submit, out);
    out->queued_seconds = fmax(out->queued_seconds, 0) + net_in_window(ledger, submit, grant, out);
}

static void add_restarts(const struct jm_ledger *ledger, double from, double to,
                         struct jm_goodput *out)
{
    out->not_submitted_seconds = out->queued_seconds = NAN;
    for (size_t i = ledger->run_attempt + 1; i < ledger->attempt_count; i++) {
        double start = ledger->attempts[i].start_time;
        out->badput_seconds[JM_BADPUT_INFRASTRUCTURE_RECOVERY] +=
            net_in_window(ledger, ledger->attempts[i - 1].end_time, start, out);
        split_restart(ledger, ledger->attempts[i - 1].end_time, &ledger->attempts[i], out);
        out->disruptions += start > from && start <= to;
    }
}

static void add_spans(const struct jm_ledger *ledger, struct jm_goodput *out)
{
    double seconds[JM_ACCOUNT_COUNT], *badput = out->badput_seconds;
    for (size_t i = 0; i < JM_ACCOUNT_COUNT; i++)
        seconds[i] = jm_timeline_seconds(&ledger->accounts[i], out->start_time, out->end_time);
    badput[JM_BADPUT_CHECKPOINT_SAVE] = seconds[JM_ACCOUNT_SAVE];
    badput[JM_BADPUT_CHECKPOINT_RESTORE] = seconds[JM_ACCOUNT_RESTORE];
    badput[JM_BADPUT_ACCELERATOR_INITIALIZATION] = seconds[JM_ACCOUNT_INIT];
    badput[JM_BADPUT_TRAINING_PREP] = seconds[JM_ACCOUNT_PREP];
    badput[JM_BADPUT_DATA_LOADING_SYNC] = seconds[JM_ACCOUNT_LOAD];
    out->async_loading_seconds = seconds[JM_ACCOUNT_ASYNC_LOAD];
    out->slice_down_seconds = seconds[JM_ACCOUNT_SLICE_DOWN];
    out->scale_up_seconds = seconds[JM_ACCOUNT_SCALE_UP];
    out->reinitialization_seconds = seconds[JM_ACCOUNT_REINIT];
    badput[JM_BADPUT_INFRASTRUCTURE_RECOVERY] +=
        out->slice_down_seconds + out->scale_up_seconds + out->reinitialization_seconds;
    out->checkpoint_saves =
        JM_COUNT_UP_TO(ledger->saves, ledger->save_count, time, out->end_time) -
        JM_COUNT_BELOW(ledger->saves, ledger->save_count, time, out->start_time);
}

static int costliest_first(const void *a, const void *b)
{
    const struct jm_custom_badput *left = a, *right = b;
    if (left->seconds != right->seconds)
        return left->seconds < right->seconds ? 1 : -1;
    return strcmp(left->name, right->name);
}

static int add_custom(struct jm_ledger *ledger, struct jm_goodput *out)
{
    struct jm_custom_badput *custom =
        reallocarray(ledger->custom_out, ledger->named_count, sizeof *custom);
    if (!custom)
        return -ENOMEM;
    out->custom = ledger->custom_out = custom;
    for (size_t i = 0; i < ledger->named_count; i++) {
        double seconds = jm_timeline_seconds(&ledger->named[i], out->start_time, out->end_time);
        const char *name = (const char *)ledger->span_keys.items[i]->bytes + 1;
        if (seconds > 0)
            custom[out->custom_count++] = (struct jm_custom_badput){name, seconds};
        out->badput_seconds[JM_BADPUT_CUSTOM] += seconds;
    }
    qsort(custom, out->custom_count, sizeof *custom, costliest_first);
    return 0;
}

/* The time-weighted mean of a share, from the run's first sample on. */
static double slice_efficiency(const struct jm_ledger *ledger, size_t share,
                               const struct jm_goodput *out)
{
    const struct jm_slice_sample *samples = ledger->slices;
    size_t count = ledger->slice_count;
    size_t first =
        JM_COUNT_BELOW(samples, count, time, ledger->attempts[ledger->run_attempt].start_time);
    if (first == count || samples[first].time > out->end_time)
        return NAN;
    double from = fmax(out->start_time, samples[first].time), to = out->end_time;
    const struct jm_slice_sample *a = &samples[JM_COUNT_UP_TO(samples, count, time, from) - 1];
    const struct jm_slice_sample *b = &samples[JM_COUNT_UP_TO(samples, count, time, to) - 1];
    if (a == b)
        return a->shares[share];
    return (b->integrals[share] + b->shares[share] * (to - b->time) - a->integrals[share] -
            a->shares[share] * (from - a->time)) /
           (to - from);
}

int jm_totals_fill(struct jm_ledger *ledger, struct jm_ledger_query query, struct jm_goodput *out)
{
    double start = ledger->attempts[ledger->run_attempt].start_time;
    double end = ledger->attempts[ledger->attempt_count - 1].end_time;
    double to = isnan(query.to) ? end : query.to;
    double from = isnan(query.window_seconds) ? query.from : to - query.window_seconds;
    if (isnan(from))
        from = -INFINITY;
    out->start_time = fmin(fmax(from, start), end);
    out->end_time = fmax(fmin(to, end), out->start_time);
    out->elapsed_seconds = out->end_time - out->start_time;
    add_steps(ledger, from, to, out);
    add_spans(ledger, out);
    add_restarts(ledger, from, to, out);
    if (add_custom(ledger, out) < 0)
        return -ENOMEM;
    double rest = out->elapsed_seconds - out->productive_seconds;
    for (size_t i = 0; i < JM_BADPUT_COUNT; i++)
        rest -= out->badput_seconds[i];
    out->badput_seconds[JM_BADPUT_OTHER] = rest > 1e-9 ? rest : 0;
    out->stepping_slice_efficiency = slice_efficiency(ledger, 0, out);
    out->available_slice_efficiency = slice_efficiency(ledger, 1, out);
    return 0;
}
