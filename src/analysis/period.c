#include "analysis/period.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/period/phases.h"
#include "analysis/period/spectrum.h"

#define MIN_BINS 8
/* Less than these is rounding: beside the largest value, and beside the trend. */
#define MIN_RANGE 1e-7
#define MIN_REST 1e-4
/* With this share of the variance in one line, a signal is a wave rather than bursts. */
#define WAVE_SHARE 0.3
#define EXACT_SPREAD 0.01
/* A period of fewer bins than this needs a closer look, at this much less of the signal. */
#define RESOLVED_BINS 16
#define ZOOM 64

struct work {
    struct jm_bins bins;
    struct jm_time_range phases[JM_MAX_BINS];
};

struct answer {
    struct jm_period period;
    double swing; /* The standard deviation that repeats, in the signal's unit. */
    double bin_seconds;
    bool lossy;
};

/* Lays the cycles over each other, and takes the stretch around the top that is above half way. */
static size_t fold_phases(struct work *work, double period)
{
    enum {
        MAX_SLOTS = 32
    };
    const struct jm_bins *bins = &work->bins;
    double means[MAX_SLOTS] = {0}, counts[MAX_SLOTS] = {0}, low = INFINITY;
    int slots = (int)fmax(2, fmin(period, MAX_SLOTS)), top = 0;
    for (size_t i = 0; i < bins->count; i++) {
        double cycles = ((double)i + 0.5) / period;
        int slot = (int)((cycles - floor(cycles)) * slots) % slots;
        means[slot] += bins->rest[i];
        counts[slot]++;
    }
    for (int i = 0; i < slots; i++) {
        means[i] /= fmax(counts[i], 1);
        low = fmin(low, means[i]);
        top = means[i] > means[top] ? i : top;
    }
    double level = (low + means[top]) / 2;
    int first = top + slots, last = first;
    while (last - first + 2 < slots && means[(first - 1) % slots] > level)
        first--;
    while (last - first + 2 < slots && means[(last + 1) % slots] > level)
        last++;
    double offset = period * (first % slots) / slots, length = period * (last - first + 1) / slots;
    size_t count = 0;
    for (double start; (start = offset + (double)count * period) < (double)bins->count; count++)
        work->phases[count] =
            (struct jm_time_range){start, fmin(start + length, (double)bins->count)};
    return count;
}

static int keep_phases(const struct work *work, size_t count, struct jm_period *out)
{
    const struct jm_bins *bins = &work->bins;
    if (!(out->phases = calloc(count + 1, sizeof *out->phases)))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        out->phases[i] = (struct jm_time_range){bins->start + work->phases[i].start * bins->width,
                                                bins->start + work->phases[i].end * bins->width};
    out->phase_count = count;
    return 0;
}

static double confidence_of(const struct jm_beat *beat, const struct jm_spectral_line *line)
{
    const struct jm_spacing *spacing = &beat->spacing;
    double of_beat = spacing->regular * (1 - 1.5 * spacing->spread) / (1 + 100 * spacing->chance);
    double of_line = (0.5 + 0.5 * sqrt(line->share)) / (1 + 100 * line->chance);
    return fmax(beat->found ? of_beat : 0, line->found ? of_line : 0);
}

static const char *plainly_not(const struct jm_bins *bins)
{
    if (bins->count < MIN_BINS)
        return "it is too short to hold three cycles";
    if (bins->max - bins->min < MIN_RANGE)
        return "it does not change";
    /* Rounding turns a ramp into stairs, whose steps are as regular as any beat. */
    if (bins->one_way)
        return "it is a trend that never turns back, as a running total is";
    return bins->rest_variance < MIN_REST * bins->variance ? "it is a trend" : NULL;
}

static int examine(const struct jm_signal *signal, struct work *work, struct answer *answer,
                   struct jm_error *err)
{
    struct jm_bins *bins = &work->bins;
    struct jm_period *out = &answer->period;
    jm_bins_fill(signal, bins);
    answer->bin_seconds = bins->width;
    answer->lossy = bins->lossy;
    if ((out->why_not = plainly_not(bins)))
        return 0;
    struct jm_spectral_line line;
    int rc = jm_spectral_line_find(bins, &line, err);
    if (rc < 0)
        return rc;
    struct jm_beat beat = jm_beat_find(bins, 0, work->phases);
    if (line.found && beat.found && !jm_periods_agree(line.period, beat.spacing.period)) {
        line.found = line.share >= WAVE_SHARE && !beat.on_off;
        if (line.found)
            beat = jm_beat_find(bins, line.period, work->phases);
    }
    if (!line.found && !beat.found) {
        out->why_not = bins->rest_variance < 0.2 * bins->variance
                           ? "it is mostly a trend"
                           : "nothing in it repeats at a steady pace, three times or more";
        return 0;
    }

    /* Noise moves the start of a phase, and a sample's length rounds it, but neither moves a line.
     */
    bool exact = beat.found && (beat.on_off || beat.spacing.spread < EXACT_SPREAD) &&
                 bins->blur < EXACT_SPREAD * (double)bins->count;
    double period = line.found && !exact ? line.period : beat.spacing.period;
    size_t count =
        beat.found ? jm_beat_phases(bins, &beat, work->phases) : fold_phases(work, period);
    double last = beat.found ? beat.spacing.last_start : work->phases[count - 1].start;
    out->periodic = true;
    out->seconds = period * bins->width;
    out->confidence = confidence_of(&beat, &line);
    last = bins->start + last * bins->width;
    out->next_phase_time =
        last + out->seconds * (floor((out->covered.end - last) / out->seconds) + 1);
    answer->swing = bins->scale * sqrt(bins->rest_variance * (beat.found ? 1 : line.share));
    return keep_phases(work, count, out) < 0 ? jm_fail(err, -ENOMEM, "no memory for phases") : 0;
}

static bool has_length(const struct jm_signal *signal)
{
    double span =
        signal->count ? signal->points[signal->count - 1].time - signal->points[0].time : 0;
    return span > 1e-200 && span < 1e200;
}

int jm_period_find(const struct jm_signal *signal, struct jm_period *out, struct jm_error *err)
{
    *out = (struct jm_period){.why_not = "it is too short to hold three cycles",
                              .seconds = NAN,
                              .next_phase_time = NAN,
                              .covered = {NAN, NAN}};
    if (!has_length(signal))
        return 0;
    out->covered =
        (struct jm_time_range){signal->points[0].time, signal->points[signal->count - 1].time};
    struct work *work = malloc(sizeof *work);
    if (!work)
        return jm_fail(err, -ENOMEM, "no memory to find a period");
    struct answer best = {.period = *out}, wider;
    int rc = examine(signal, work, &best, err);
    wider = best;

    /* Bins hide a period shorter than themselves, or turn it into a faint longer one. */
    for (struct jm_signal part = *signal; rc == 0 && wider.lossy;) {
        part.points += part.count - part.count / ZOOM;
        part.count /= ZOOM;
        if (part.count < JM_MAX_BINS / 2) {
            part.points -= JM_MAX_BINS / 2 - part.count;
            part.count = JM_MAX_BINS / 2;
        }
        if (!has_length(&part))
            break;
        struct answer closer = {.period = *out};
        rc = examine(&part, work, &closer, err);
        bool wins = closer.period.periodic &&
                    closer.period.seconds < RESOLVED_BINS * wider.bin_seconds &&
                    closer.swing > 1.2 * best.swing;
        free(wins ? best.period.phases : closer.period.phases);
        best = wins ? closer : best;
        wider = closer;
    }
    free(work);
    *out = best.period;
    return rc;
}

struct jm_wave jm_wave_at(const struct jm_signal *signal, double frequency_hz)
{
    const struct jm_signal_point *points = signal->points;
    double turn = 2 * M_PI * frequency_hz, sum = 0, seconds = 0, real = 0, imaginary = 0;
    for (size_t i = 0; i + 1 < signal->count; i++) {
        double length = isnan(points[i].value) ? 0 : points[i + 1].time - points[i].time;
        sum += length > 0 ? points[i].value * length : 0;
        seconds += length;
    }
    for (size_t i = 0; i + 1 < signal->count; i++) {
        double value = isnan(points[i].value) ? 0 : points[i].value - sum / seconds;
        double from = turn * (points[i].time - points[0].time);
        double to = turn * (points[i + 1].time - points[0].time);
        real += value * (sin(to) - sin(from));
        imaginary += value * (cos(to) - cos(from));
    }
    return (struct jm_wave){2 * hypot(real, imaginary) / (turn * seconds), atan2(imaginary, real)};
}
