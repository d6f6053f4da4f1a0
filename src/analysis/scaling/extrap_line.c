#include <float.h>
#include <math.h>

#include "analysis/scaling/extrap.h"
#include "base/array.h"

/* In Extra-P's order, since the first of equals wins. */
static const struct jm_factor factors[] = {
    {0, 1, 1}, {0, 1, 2}, {1, 4, 0}, {1, 3, 0}, {1, 4, 1},  {1, 3, 1}, {1, 4, 2},
    {1, 3, 2}, {1, 2, 0}, {1, 2, 1}, {1, 2, 2}, {2, 3, 0},  {3, 4, 0}, {2, 3, 1},
    {3, 4, 1}, {4, 5, 0}, {2, 3, 2}, {3, 4, 2}, {1, 1, 0},  {1, 1, 1}, {1, 1, 2},
    {5, 4, 0}, {5, 4, 1}, {4, 3, 0}, {4, 3, 1}, {3, 2, 0},  {3, 2, 1}, {3, 2, 2},
    {5, 3, 0}, {7, 4, 0}, {2, 1, 0}, {2, 1, 1}, {2, 1, 2},  {9, 4, 0}, {7, 3, 0},
    {5, 2, 0}, {5, 2, 1}, {5, 2, 2}, {8, 3, 0}, {11, 4, 0}, {3, 1, 0}, {3, 1, 1},
};

struct straight {
    double constant, slope;
    double least; /* Of the values that it was fitted to. */
};

/* Least squares of y on the term in `scratch`, without one point. NumPy drops a singular value that
 * is tiny beside the other, which decides the model where terms reach 1e15, so this does too. */
static struct straight regress(const struct jm_line *line, size_t left_out)
{
    const double *t = line->scratch, *y = line->y;
    double n = (double)(line->count - (left_out < line->count)), sum_t = 0, sum_y = 0;
    double least = INFINITY, spread = 0, joint = 0;
    for (size_t i = 0; i < line->count; i++) {
        if (i != left_out) {
            sum_t += t[i];
            sum_y += y[i];
            least = y[i] < least ? y[i] : least;
        }
    }
    double mean_t = sum_t / n, mean_y = sum_y / n;
    for (size_t i = 0; i < line->count; i++) {
        if (i != left_out) {
            spread += (t[i] - mean_t) * (t[i] - mean_t);
            joint += (t[i] - mean_t) * (y[i] - mean_y);
        }
    }
    double squares = spread + sum_t * mean_t, largest = n + squares;
    if (sqrt(n * spread) > DBL_EPSILON * (n > 2 ? n : 2) * largest)
        return (struct straight){mean_y - joint / spread * mean_t, joint / spread, least};
    return (struct straight){sum_y / largest, (joint + sum_t * mean_y) / largest, least};
}

static struct jm_misfit cross_validate(const struct jm_line *line)
{
    struct jm_misfit misfit = {0};
    for (size_t i = 0; i < line->count; i++) {
        struct straight fit = regress(line, i);
        if (fabs(fit.constant / (fit.least != 0 ? fit.least : 1)) < JM_EXTRAP_LEAST_SHARE)
            fit.constant = 0;
        double predicted = fit.constant + fit.slope * line->scratch[i];
        misfit.rss += (predicted - line->y[i]) * (predicted - line->y[i]);
        misfit.smape += jm_symmetric_error(predicted, line->y[i]) / (double)line->count;
    }
    return misfit;
}

static void try_factor(const struct jm_line *line, struct jm_factor factor,
                       struct jm_extrap_fit *best)
{
    for (size_t i = 0; i < line->count; i++)
        line->scratch[i] = jm_factor_value(factor, line->x[i]);
    struct jm_misfit misfit = cross_validate(line);
    if (!isfinite(misfit.rss) || !(misfit.smape < best->misfit.smape))
        return;
    struct straight fit = regress(line, line->count);
    bool matters = false;
    for (size_t i = 0; i < line->count; i++)
        matters |= !(fabs(fit.slope * line->scratch[i] / line->y[i]) < JM_EXTRAP_LEAST_SHARE);
    if (matters && fit.slope != 0)
        *best = (struct jm_extrap_fit){{fit.constant, {{fit.slope, {factor}}}, 1}, misfit};
}

struct jm_extrap_fit jm_extrap_fit_line(const struct jm_line *line, bool negative_exponents)
{
    struct jm_extrap_fit best = {0};
    double mean = 0;
    bool takes_logs = true;
    for (size_t i = 0; i < line->count; i++) {
        mean += line->y[i];
        takes_logs &= negative_exponents ? line->x[i] > 1 : line->x[i] >= 1;
    }
    best.formula.constant = mean /= (double)line->count;
    for (size_t i = 0; i < line->count; i++) {
        best.misfit.rss += (mean - line->y[i]) * (mean - line->y[i]);
        best.misfit.smape += jm_symmetric_error(mean, line->y[i]) / (double)line->count;
    }
    if (best.misfit.rss == 0)
        return best;
    for (size_t i = 0; i < JM_COUNT(factors); i++)
        if (takes_logs || !factors[i].logs)
            try_factor(line, factors[i], &best);
    for (size_t i = 0; i < JM_COUNT(factors) && negative_exponents; i++) {
        struct jm_factor inverse = {(int16_t)-factors[i].over, factors[i].under,
                                    (int16_t)-factors[i].logs};
        if (takes_logs || !inverse.logs)
            try_factor(line, inverse, &best);
    }
    return best;
}
