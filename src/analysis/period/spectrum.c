#include "analysis/period/spectrum.h"

#include <errno.h>
#include <kiss_fftr.h>
#include <math.h>
#include <stdlib.h>

#include "formats/library.h"

#define FUNCTIONS(X) X(kiss_fftr_alloc) X(kiss_fftr)
JM_LIBRARY(kiss, JM_LIBRARY_KISSFFT, FUNCTIONS)

#define MIN_CYCLES 2.8
#define FEW_CYCLES 6
#define MIN_SHARE 0.005
#define MAX_CHANCE 2e-4
/* A Hann window spreads a line over this many cycles to either side. */
#define LOBE 2.5
#define MAX_REACH 120.0
#define MAX_HARMONIC 40
/* For a line with too few cycles to be told from what lies around it. */
#define MAX_ALIKE_CYCLES 12
#define MIN_ALIKE_BINS 48
#define MIN_ALIKE_SHARE 0.25
#define MIN_LIKENESS 0.8

/* Frequencies are in cycles per signal. */
struct spectrum {
    double *power;
    size_t count;
    double per_cycle; /* Items of `power`. */
    double highest;
    double total;
    double *scratch;
};

static int transform(const struct jm_bins *bins, struct spectrum *out)
{
    /* Padded, so that a parabola through three items finds a peak's top. */
    size_t size = 1024;
    while (size < 2 * bins->count && size < JM_MAX_BINS)
        size *= 2;
    out->count = size / 2 + 1;
    out->per_cycle = (double)size / (double)bins->count;
    out->highest = (double)bins->count / 2;
    out->power = calloc(out->count, sizeof *out->power);
    kiss_fftr_cfg plan = kiss.kiss_fftr_alloc((int)size, 0, NULL, NULL);
    kiss_fft_scalar *samples = calloc(size, sizeof *samples);
    kiss_fft_cpx *waves = calloc(out->count, sizeof *waves);
    bool ready = out->power && plan && samples && waves;
    if (ready) {
        double unit = 1 / sqrt(bins->rest_variance);
        for (size_t i = 0; i < bins->count; i++) {
            float window = sinf((float)(M_PI * ((double)i + 0.5) / (double)bins->count));
            samples[i] = (float)(bins->rest[i] * unit) * window * window;
        }
        kiss.kiss_fftr(plan, samples, waves);
        for (size_t i = 0; i < out->count; i++) {
            out->power[i] =
                (double)waves[i].r * waves[i].r + (double)waves[i].i * waves[i].i + 1e-12;
            out->total += out->power[i];
        }
    }
    free(plan);
    free(samples);
    free(waves);
    return ready ? 0 : -ENOMEM;
}

static double power_at(const struct spectrum *spectrum, double cycles)
{
    /* The spectrum of real values is mirrored at its end. */
    size_t index = (size_t)(cycles * spectrum->per_cycle + 0.5), last = spectrum->count - 1;
    index %= 2 * last;
    return spectrum->power[index <= last ? index : 2 * last - index];
}

/* Of `count` frequencies a cycle apart, upwards from `from` and, unless that is 0, downwards from
 * `and_below`. */
static double median_power(const struct spectrum *spectrum, double from, double and_below,
                           size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        spectrum->scratch[size++] = power_at(spectrum, from + (double)i);
        if (and_below > 0)
            spectrum->scratch[size++] = power_at(spectrum, and_below - (double)i);
    }
    return jm_select(spectrum->scratch, size, size / 2);
}

/* The mean power of noise at a frequency, and how many independent values told it. */
static double background(const struct spectrum *spectrum, double cycles, double *told_by)
{
    double reach = floor(fmin(0.7 * cycles, MAX_REACH) - LOBE);
    if (reach >= 8) {
        *told_by = 0.6 * reach;
        return median_power(spectrum, cycles + LOBE, cycles - LOBE, (size_t)reach) / M_LN2;
    }
    /* Too few lie below, and a wandering signal's power climbs that way: follow its slope. */
    double near = median_power(spectrum, cycles + LOBE, 0, 16);
    double far = median_power(spectrum, cycles + LOBE + 16, 0, 48);
    double near_cycles = cycles + LOBE + 8, far_cycles = cycles + LOBE + 40;
    double slope = fmax(log(near / far) / log(far_cycles / near_cycles), 0);
    /* A level spectrum is known from both stretches. */
    *told_by = fmin(slope < 0.5 && cycles >= FEW_CYCLES ? 9 : 4, spectrum->highest / 6);
    return fmax(near, far) * pow(near_cycles / cycles, slope) / M_LN2;
}

static double chance_at(const struct spectrum *spectrum, double cycles, double power)
{
    double told_by, ratio = power / background(spectrum, cycles, &told_by);
    /* Each octave gets an equal share of the false alarms. */
    double tries = cycles * log(spectrum->highest);
    return fmin(tries * pow(1 + ratio / told_by, -told_by), 1);
}

static double top_of(const struct spectrum *spectrum, size_t index)
{
    if (index + 1 == spectrum->count)
        return spectrum->highest;
    const double *power = &spectrum->power[index];
    double left = log(power[-1]), top = log(power[0]), right = log(power[1]);
    return ((double)index + 0.5 * (left - right) / (left - 2 * top + right)) / spectrum->per_cycle;
}

static double share_at(const struct spectrum *spectrum, double power)
{
    /* A Hann window's line is 1.5 cycles wide. */
    return fmin(power * 1.5 * spectrum->per_cycle / spectrum->total, 1);
}

/* Bursts have many harmonics of like power, so the strongest line may be any of them. Its
 * fundamental is the lowest frequency at whose every multiple below it there is a line too. */
static double fundamental(const struct spectrum *spectrum, double cycles, double power)
{
    for (int harmonic = MAX_HARMONIC; harmonic > 1; harmonic--) {
        double base = cycles / harmonic, told_by;
        int lines = 0;
        for (int i = 1; i < harmonic && base >= MIN_CYCLES && lines >= i - 1 - harmonic / 5; i++) {
            double there = power_at(spectrum, base * i);
            lines += there >= 0.2 * power && there >= 4 * background(spectrum, base * i, &told_by);
        }
        if (lines >= harmonic - 1 - harmonic / 5)
            return base;
    }
    return cycles;
}

static struct jm_spectral_line strongest_line(const struct spectrum *spectrum)
{
    struct jm_spectral_line line = {0};
    double best_cycles = 0, best_power = 0;
    for (size_t i = 1; i < spectrum->count; i++) {
        const double *power = &spectrum->power[i];
        if (*power <= best_power || *power <= power[-1] ||
            (i + 1 < spectrum->count && *power < power[1]) ||
            share_at(spectrum, *power) < MIN_SHARE)
            continue;
        double cycles = top_of(spectrum, i);
        double chance = cycles < MIN_CYCLES ? 1 : chance_at(spectrum, cycles, *power);
        if (chance > MAX_CHANCE)
            continue;
        best_cycles = cycles;
        best_power = *power;
        line = (struct jm_spectral_line){true, 0, share_at(spectrum, *power), chance};
    }
    if (line.found)
        line.period = 2 * spectrum->highest / fundamental(spectrum, best_cycles, best_power);
    return line;
}

/* A lone step or bump can pass for a line of a few cycles, but is in one part of the signal only.
 */
static bool persists(const struct jm_bins *bins, double period)
{
    double real[3] = {0}, imaginary[3] = {0}, power[3], x = 1, y = 0;
    double turn_x = cos(2 * M_PI / period), turn_y = sin(2 * M_PI / period);
    for (size_t i = 0; i < bins->count; i++) {
        real[3 * i / bins->count] += bins->rest[i] * x;
        imaginary[3 * i / bins->count] += bins->rest[i] * y;
        double next_x = x * turn_x - y * turn_y;
        y = x * turn_y + y * turn_x;
        x = next_x;
    }
    for (int i = 0; i < 3; i++)
        power[i] = real[i] * real[i] + imaginary[i] * imaginary[i];
    return jm_select(power, 3, 0) >= 0.2 * jm_select(power, 3, 2);
}

/* The correlation of the signal with itself `lag` bins later. */
static double likeness(const struct jm_bins *bins, size_t lag)
{
    double products = 0, squares = 0;
    for (size_t i = lag; i < bins->count; i++) {
        double now = bins->rest[i], before = bins->rest[i - lag];
        products += 2 * now * before;
        squares += now * now + before * before;
    }
    return products / squares;
}

/* With few cycles, a line's own harmonics pass for the noise around it. But then each cycle looks
 * like the two before. */
static struct jm_spectral_line line_of_like_cycles(const struct jm_bins *bins,
                                                   const struct spectrum *spectrum)
{
    size_t top = 0;
    for (size_t i = 1; i < spectrum->count; i++)
        top = spectrum->power[i] > spectrum->power[top] ? i : top;
    double cycles = top > 0 ? top_of(spectrum, top) : 0;
    double share = share_at(spectrum, spectrum->power[top]);
    if (bins->count < MIN_ALIKE_BINS || !(cycles >= MIN_CYCLES && cycles <= MAX_ALIKE_CYCLES) ||
        share < MIN_ALIKE_SHARE)
        return (struct jm_spectral_line){0};
    double period = (double)bins->count / cycles;
    bool alike = likeness(bins, (size_t)lround(period)) >= MIN_LIKENESS &&
                 likeness(bins, (size_t)lround(2 * period)) >= MIN_LIKENESS;
    return alike ? (struct jm_spectral_line){true, period, share, MAX_CHANCE}
                 : (struct jm_spectral_line){0};
}

int jm_spectral_line_find(struct jm_bins *bins, struct jm_spectral_line *out, struct jm_error *err)
{
    int rc = load_kiss(err);
    if (rc < 0)
        return rc;
    struct spectrum spectrum = {.scratch = bins->scratch};
    rc = transform(bins, &spectrum);
    if (rc == 0)
        *out = strongest_line(&spectrum);
    if (rc == 0 && !out->found)
        *out = line_of_like_cycles(bins, &spectrum);
    if (rc == 0 && out->found && FEW_CYCLES * out->period > (double)bins->count)
        out->found = persists(bins, out->period);
    free(spectrum.power);
    return rc < 0 ? jm_fail(err, rc, "no memory for a spectrum") : 0;
}
