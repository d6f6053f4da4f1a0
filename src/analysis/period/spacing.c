#include "analysis/period/spacing.h"

#include <math.h>

#define MIN_CYCLES 3
#define MAX_SPREAD 0.2
/* Of the gaps, and of the time from the first phase to the last. */
#define MIN_REGULAR 0.7
/* Of the signal, from when something first happens. */
#define MIN_COVERED 0.3
#define MAX_SKIPPED 2

struct gaps {
    double count, sum, squares;          /* Of those that last one period. */
    double skips, skip_sum, skip_cycles; /* Of those that last a few. */
    double strays;
};

static void sort_gaps(const struct jm_time_range *phases, size_t count, double usual, double blur,
                      struct gaps *gaps, double *last_start)
{
    double slack = 0.25 + 0.5 * blur / usual;
    for (size_t from = 0, to = 1; to < count; to++) {
        double gap = phases[to].start - phases[from].start, cycles = gap / usual;
        /* A phase that comes early is an extra one if the next is more nearly on time. */
        if (cycles < 1 && to + 1 < count &&
            (phases[to + 1].start - phases[from].start) / usual - 1 < 1 - cycles) {
            gaps->strays++;
            continue;
        }
        if (fabs(cycles - 1) <= slack + 0.25 && cycles < 1.75) {
            gaps->count++;
            gaps->sum += gap;
            gaps->squares += gap * gap;
            *last_start = phases[to].start;
        } else if (cycles > 1 && cycles < MAX_SKIPPED + 1.5 &&
                   fabs(cycles - round(cycles)) <= slack) {
            gaps->skips++;
            gaps->skip_sum += gap;
            gaps->skip_cycles += round(cycles);
            *last_start = phases[to].start;
        } else {
            gaps->strays++;
        }
        from = to;
    }
}

static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/* For random gaps of a gamma distribution, count * shape * spread^2 is near chi-squared. This is
 * a bound on its lower tail, times the ways to pick the gaps that were set aside, and e for each.
 */
static double chance_of(const struct gaps *gaps, double spread, double shape)
{
    double a = (gaps->count - 1) / 2, x = gaps->count * shape * spread * spread / 2;
    double aside = gaps->skips + gaps->strays;
    if (x >= a)
        return 1;
    double tail = a * log(x) - x - log_gamma(a + 1) - log(1 - x / (a + 1));
    double ways =
        log_gamma(gaps->count + aside + 1) - log_gamma(gaps->count + 1) - log_gamma(aside + 1);
    return exp(fmin(tail + ways + aside, 0));
}

/* The slope of a line through the starts, which their rounding moves less than it does the mean
 * gap. */
static double fitted_period(const struct jm_time_range *phases, size_t count)
{
    double n = (double)count, sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += ((double)i - (n - 1) / 2) * phases[i].start;
    return 12 * sum / (n * (n * n - 1));
}

bool jm_spacing_judge(struct jm_bins *bins, const struct jm_time_range *phases, size_t count,
                      double dead, double quiet, struct jm_spacing *out)
{
    if (count <= MIN_CYCLES)
        return false;
    double extent = phases[count - 1].start - phases[0].start;
    size_t stride = count / 256 + 1, picked = 0;
    for (size_t i = 1; i < count; i += stride)
        bins->scratch[picked++] = phases[i].start - phases[i - 1].start;
    double usual = jm_select(bins->scratch, picked, (picked - 1) / 2);
    struct gaps gaps = {0};
    *out = (struct jm_spacing){0};
    sort_gaps(phases, count, usual, bins->blur, &gaps, &out->last_start);
    double kept = gaps.sum + gaps.skip_sum;
    out->regular = gaps.count / (gaps.count + gaps.skips + gaps.strays);
    if (gaps.count < MIN_CYCLES || out->regular < MIN_REGULAR || kept < MIN_REGULAR * extent ||
        kept < MIN_COVERED * ((double)bins->count - quiet))
        return false;

    double mean = gaps.sum / gaps.count, grain = bins->blur / mean;
    double seen = sqrt(fmax(gaps.squares / gaps.count - mean * mean, 0)) / mean;
    out->only_rounded = bins->sampled && out->regular == 1 && seen <= 0.501 * grain;
    out->period =
        out->only_rounded ? fitted_period(phases, count) : kept / (gaps.count + gaps.skip_cycles);
    /* Whole samples alone spread the gaps by up to half of one. */
    out->spread = sqrt(fmax(seen * seen - grain * grain / 8, 0));
    /* Random phases that cannot come close together are more even than those that can. */
    double idle = fmax(1 - fmax(dead - bins->blur, 0) / mean, 0.5);
    out->chance = chance_of(&gaps, fmax(seen, grain / sqrt(12)), 1 / (idle * idle));
    /* The less of it is regular, the more exactly the rest must be. */
    double most = MAX_SPREAD * (1 - 2 * (1 - out->regular));
    return out->spread <= most;
}
