#include "analysis/period/bins.h"

#include <math.h>
#include <string.h>

#define STEPS_LOOKED_AT 1024

double jm_select(double *values, size_t count, size_t index)
{
    ptrdiff_t low = 0, high = (ptrdiff_t)count - 1, wanted = (ptrdiff_t)index;
    while (low < high) {
        double pivot = values[wanted];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (pivot < values[j])
                j--;
            if (i <= j) {
                double other = values[i];
                values[i++] = values[j];
                values[j--] = other;
            }
        }
        low = j < wanted ? i : low;
        high = wanted < i ? j : high;
    }
    return values[index];
}

/* The time between points if that is steady, else 0; and in `blur`, if it is roughly so. */
static double steady_step(const struct jm_signal *signal, double *steps, double *blur)
{
    size_t all = signal->count - 1, count = all < STEPS_LOOKED_AT ? all : STEPS_LOOKED_AT;
    for (size_t i = 0; i < count; i++) {
        /* The golden ratio spreads the picks without falling in step with any pattern. */
        size_t at = count == all ? i : (size_t)(fmod((double)i * 0.6180339887, 1) * (double)all);
        steps[i] = signal->points[at + 1].time - signal->points[at].time;
    }
    size_t tenth = (count + 4) / 10;
    double low = jm_select(steps, count, tenth), high = jm_select(steps, count, count - 1 - tenth);
    *blur = low > 0.75 * high ? low : 0;
    if (!(low > 0.9 * high))
        return 0;
    double sum = 0, usual = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_usual = steps[i] >= low && steps[i] <= high;
        sum += is_usual ? steps[i] : 0;
        usual += is_usual;
    }
    return sum / usual;
}

static void lay_out(const struct jm_signal *signal, struct jm_bins *bins, double *end)
{
    double blur, step = steady_step(signal, bins->scratch, &blur);
    const struct jm_signal_point *last = &signal->points[signal->count - 1];
    bins->start = signal->points[0].time;
    *end = last->time + (isnan(last->value) ? 0 : step);
    double span = *end - bins->start, steps = step > 0 ? floor(span / step + 0.25) : INFINITY;
    bins->sampled = blur > 0;
    bins->lossy = signal->count > JM_MAX_BINS;
    bins->count = steps < JM_MAX_BINS ? (size_t)fmax(steps, 1) : JM_MAX_BINS;
    bins->width = steps < JM_MAX_BINS ? step : span / JM_MAX_BINS;
    bins->overhangs = steps < JM_MAX_BINS && isnan(last->value) &&
                      last->time - last[-1].time > step && span > steps * step;
    bins->blur = fmax(1, blur / bins->width);
}

/* Leaves NAN in a bin of which nothing is known. */
static void average(const struct jm_signal *signal, struct jm_bins *bins, double end)
{
    const struct jm_signal_point *point = signal->points, *last = point + signal->count - 1;
    double at = bins->start, per_second = 1 / bins->width;
    for (size_t i = 0; i < bins->count; i++) {
        double edge = bins->start + (double)(i + 1) * bins->width, sum = 0, known = 0;
        for (bool more = true; more;) {
            double until = point < last ? point[1].time : end;
            more = until <= edge && point < last;
            until = until < edge ? until : edge;
            if (until > at && !isnan(point->value)) {
                double share = (until - at) * per_second;
                sum += point->value * share;
                known += share;
            }
            at = until > at ? until : at;
            point += more;
        }
        bins->values[i] = known > 1e-3 && isfinite(sum / known) ? sum / known : NAN;
    }
}

static void describe(struct jm_bins *bins)
{
    size_t known = 0;
    double min = INFINITY, max = -INFINITY;
    for (size_t i = 0; i < bins->count; i++) {
        double value = bins->values[i];
        if (isnan(value))
            continue;
        bins->scratch[known++] = value;
        min = value < min ? value : min;
        max = value > max ? value : max;
    }
    double median = known ? jm_select(bins->scratch, known, known / 2) : 0;
    if (!known)
        min = max = 0;
    bins->scale = fmax(fmax(fabs(min), fabs(max)), 1e-300);
    for (size_t i = 0; i < bins->count; i++)
        bins->values[i] = (isnan(bins->values[i]) ? median : bins->values[i]) / bins->scale;
    bins->min = min / bins->scale;
    bins->median = median / bins->scale;
    bins->max = max / bins->scale;
}

static bool goes_one_way(const struct jm_signal *signal)
{
    bool rose = false, fell = false;
    double before = NAN;
    for (size_t i = 0; i < signal->count && !(rose && fell); i++) {
        double value = signal->points[i].value;
        rose |= value > before;
        fell |= value < before;
        before = isnan(value) ? before : value;
    }
    return !(rose && fell);
}

/* 1, x and x * x - mean_square are orthogonal on an even grid, so each is fitted by itself. */
static void detrend(struct jm_bins *bins)
{
    double n = (double)bins->count, middle = (n - 1) / 2, mean_square = (n * n - 1) / 12;
    double mean = 0, slope = 0, bend = 0, bend_norm = 0;
    for (size_t i = 0; i < bins->count; i++) {
        double x = (double)i - middle, q = x * x - mean_square;
        mean += bins->values[i];
        slope += bins->values[i] * x;
        bend += bins->values[i] * q;
        bend_norm += q * q;
    }
    mean /= n;
    slope = n > 2 ? slope / (n * mean_square) : 0;
    bend = n > 2 ? bend / bend_norm : 0;
    double squares = 0, rest_squares = 0;
    for (size_t i = 0; i < bins->count; i++) {
        double x = (double)i - middle, centred = bins->values[i] - mean;
        bins->rest[i] = centred - slope * x - bend * (x * x - mean_square);
        squares += centred * centred;
        rest_squares += bins->rest[i] * bins->rest[i];
    }
    bins->variance = squares / n;
    bins->rest_variance = rest_squares / n;
}

void jm_bins_fill(const struct jm_signal *signal, struct jm_bins *out)
{
    double end;
    lay_out(signal, out, &end);
    average(signal, out, end);
    out->one_way = goes_one_way(signal);
    describe(out);
    detrend(out);
}
