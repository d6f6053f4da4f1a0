#include "analysis/period/phases.h"

#include <math.h>

#include "base/array.h"

#define FLOOR_LEVEL 0.001
/* Noise crosses some level regularly by luck, so a level within this many of its deviations needs
 * more evidence. */
#define CLEAR_OF_NOISE 6
#define MAX_CHANCE_IF_PLAIN 6e-3
#define MAX_CHANCE 5e-4
#define MAX_CHANCE_IN_NOISE 5e-6
#define FEW_PHASES 6
#define MIN_FLOOR_SHARE 0.02
/* Of two beats, as of log lines and checkpoints, the slower leads if its phases weigh this much
 * more. */
#define HEAVIER 3
/* A view without the trend is tried once that is this share of the variance. */
#define MIN_TREND 0.1

struct view {
    const double *values;
    double min, median, max;
    double noise; /* The median distance from the median. */
};

bool jm_periods_agree(double a, double b)
{
    return fabs(a - b) <= 0.12 * fmax(a, b);
}

static size_t find_runs(const struct jm_bins *bins, const struct jm_beat *beat,
                        struct jm_time_range *runs)
{
    const double *values = beat->detrended ? bins->rest : bins->values;
    /* Without a branch, since noise would mispredict every other one. */
    size_t edges = 0;
    double *times = &runs->start, level = beat->level;
    bool was_high = false;
    for (size_t i = 0; i < bins->count; i++) {
        bool high = values[i] > level;
        times[edges] = (double)(int)i;
        edges += high != was_high;
        was_high = high;
    }
    times[edges] = (double)bins->count;
    return (edges + 1) / 2;
}

static size_t join(struct jm_time_range *phases, size_t count, double pause)
{
    size_t kept = count > 0;
    for (size_t i = 1; i < count; i++) {
        if (phases[i].start - phases[kept - 1].end <= pause)
            phases[kept - 1].end = phases[i].end;
        else
            phases[kept++] = phases[i];
    }
    return kept;
}

size_t jm_beat_phases(const struct jm_bins *bins, const struct jm_beat *beat,
                      struct jm_time_range *phases)
{
    return join(phases, find_runs(bins, beat, phases), beat->pause);
}

static double weigh(struct jm_bins *bins, const struct view *view,
                    const struct jm_time_range *phases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        for (size_t at = (size_t)phases[i].start; at < (size_t)phases[i].end; at++)
            sum += view->values[at] > view->median ? view->values[at] - view->median : 0;
        bins->scratch[i] = sum;
    }
    return jm_select(bins->scratch, count, count / 2);
}

/* A phase that was under way when sampling began has no known start. */
static bool starts_midway(const struct jm_bins *bins, const struct jm_beat *beat,
                          const struct jm_time_range *phases, size_t count)
{
    if (count < 3 || phases[0].start > beat->pause || (beat->on_off && !bins->sampled))
        return false;
    double later = (phases[count - 1].start - phases[1].start) / (double)(count - 2);
    double slack = count > FEW_PHASES ? bins->blur / 2 : bins->blur;
    return fabs(phases[1].start - phases[0].start - later) > fmax(slack, 0.03 * later);
}

/* A job often ends with a phase, and a trace adds that last moment to the sample before. */
static void place_last(const struct jm_bins *bins, struct jm_time_range *phases, size_t count)
{
    struct jm_time_range *last = &phases[count - 1];
    double usual = (last[-1].start - phases[0].start) / (double)(count - 2);
    if (bins->overhangs && last->start + 1 == (double)bins->count &&
        last->start - last[-1].start < usual - 0.5)
        last->start++;
}

/* A phase that only joins several of the faster beat's is no heavier for that. */
static bool outweighs(const struct jm_beat *slow, const struct jm_beat *fast)
{
    return slow->weight >=
           HEAVIER * fast->weight * (1 + floor(slow->length / fast->spacing.period));
}

static bool is_better(const struct jm_beat *beat, const struct jm_beat *best)
{
    const struct jm_spacing *ours = &beat->spacing, *theirs = &best->spacing;
    if (!best->found)
        return true;
    if (jm_periods_agree(ours->period, theirs->period))
        return ours->regular > theirs->regular ||
               (!best->on_off && ours->regular == theirs->regular && ours->spread < theirs->spread);
    return ours->period > theirs->period ? outweighs(beat, best) : !outweighs(best, beat);
}

/* Phases that needed no choice of level or exception had only one chance to be regular. */
static double max_chance(const struct jm_beat *beat, bool clear)
{
    /* Joining across long pauses evens out any random phases. */
    if (beat->pause > 0.2 * beat->spacing.period)
        return MAX_CHANCE_IN_NOISE;
    if (beat->on_off && beat->spacing.regular == 1 &&
        (beat->spacing.spread <= 0.05 || beat->spacing.only_rounded))
        return MAX_CHANCE_IF_PLAIN;
    return clear ? MAX_CHANCE : MAX_CHANCE_IN_NOISE;
}

static void try_level(struct jm_bins *bins, const struct view *view, struct jm_beat beat,
                      double period, struct jm_time_range *phases, struct jm_beat *best)
{
    size_t count = find_runs(bins, &beat, phases), before = 0;
    double high = 0;
    for (size_t i = 0; i < count; i++)
        high += phases[i].end - phases[i].start;
    beat.on_off &= high <= (1 - MIN_FLOOR_SHARE) * (double)bins->count;
    bool clear = beat.on_off || fabs(beat.level - view->median) > CLEAR_OF_NOISE * view->noise;
    for (; count > 3; count = join(phases, count, beat.pause = 2 * beat.pause + 1)) {
        if (count == before)
            continue;
        before = count;
        double busy = 0;
        for (size_t i = 0; i < count; i++)
            busy += phases[i].end - phases[i].start;
        size_t first = starts_midway(bins, &beat, phases, count);
        place_last(bins, phases + first, count - first);
        beat.length = busy / (double)count;
        if (!jm_spacing_judge(bins, phases + first, count - first, beat.pause + beat.length,
                              beat.on_off ? phases[0].start : 0, &beat.spacing) ||
            beat.spacing.chance > max_chance(&beat, clear || period > 0) ||
            (period > 0 && !jm_periods_agree(period, beat.spacing.period)))
            continue;
        beat.weight = weigh(bins, view, phases, count);
        if (is_better(&beat, best))
            *best = beat;
    }
}

static double noise_of(struct jm_bins *bins, const struct view *view)
{
    size_t stride = bins->count / 1024 | 1, count = 0;
    for (size_t i = 0; i < bins->count; i += stride)
        bins->scratch[count++] = fabs(view->values[i] - view->median);
    return jm_select(bins->scratch, count, count / 2);
}

static void try_view(struct jm_bins *bins, struct view *view, double period,
                     struct jm_time_range *phases, struct jm_beat *best)
{
    /* Below the median for a signal that dips, and above it for one that bursts. */
    static const double below[] = {0.35, 0.7, 1}, above[] = {0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7};
    double floor = view->min + FLOOR_LEVEL * (view->max - view->min);
    struct jm_beat beat = {
        .found = true, .detrended = view->values == bins->rest, .on_off = true, .level = floor};
    view->noise = noise_of(bins, view);
    try_level(bins, view, beat, period, phases, best);
    /* One huge phase, as when the input is read, puts all the others below the floor. */
    for (int i = 0; i < 2 && !best->found && view->noise == 0; i++) {
        beat.level = view->min + (beat.level - view->min) / 30;
        try_level(bins, view, beat, period, phases, best);
    }
    beat.on_off = false;
    for (size_t i = 0; i < JM_COUNT(below) + JM_COUNT(above); i++) {
        beat.level = i < JM_COUNT(below)
                         ? view->min + below[i] * (view->median - view->min)
                         : view->median + above[i - JM_COUNT(below)] * (view->max - view->median);
        /* Averaging leaves rounding errors on a flat top, and those have a beat of their own. */
        if (beat.level > floor && beat.level < view->max - (floor - view->min))
            try_level(bins, view, beat, period, phases, best);
    }
}

struct jm_beat jm_beat_find(struct jm_bins *bins, double period, struct jm_time_range *phases)
{
    struct jm_beat best = {0};
    struct view view = {bins->values, bins->min, bins->median, bins->max, 0};
    try_view(bins, &view, period, phases, &best);
    if (best.found || bins->rest_variance > (1 - MIN_TREND) * bins->variance)
        return best;
    view = (struct view){bins->rest, INFINITY, 0, -INFINITY, 0};
    for (size_t i = 0; i < bins->count; i++) {
        bins->scratch[i] = bins->rest[i];
        view.min = fmin(view.min, bins->rest[i]);
        view.max = fmax(view.max, bins->rest[i]);
    }
    view.median = jm_select(bins->scratch, bins->count, bins->count / 2);
    try_view(bins, &view, period, phases, &best);
    return best;
}
