#include "analysis/scaling/scatter.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/scaling/vectors.h"

/* The constants of this folder were chosen on the made-up laws of tests/scaling/families.py. */

/* Steps over which a departure from the formula is forgotten; and a steady change of exponent. */
#define MEMORY_STEPS 14.0
#define CURVE_STEPS 6.0
/* How the variance grows with each step down from the largest run, and its most. */
#define REGIME_GROWTH 17.0
#define REGIME_MOST 1e4

/* Variances, beside the departure that one step adds. With several parameters, a point has a
 * multiple of that by itself, and shares another with those that have one of its values. */
static const struct {
    double with_one, own, shared;
} noises[JM_SCATTER_KINDS] = {
    [JM_SCATTER_NOISE] = {1, 1, 0},         [JM_SCATTER_DRIFT] = {0.5, 0.5, 14},
    [JM_SCATTER_BEND] = {0.1, 0.06, 14},    [JM_SCATTER_REGIME] = {0.18, 0.3, 14},
    [JM_SCATTER_CURVE] = {0.02, 0.5, 0.25},
};

static double noise_at(enum jm_scatter_kind kind, double steps_down)
{
    if (kind != JM_SCATTER_REGIME || steps_down <= 0)
        return noises[kind].with_one;
    return noises[kind].with_one * fmin(pow(REGIME_GROWTH, steps_down), REGIME_MOST);
}

double jm_scatter_noise(enum jm_scatter_kind kind, const struct jm_steps *point)
{
    double squares = 0;
    for (size_t i = 0; i < point->count; i++)
        squares += point->of[i] < 0 ? point->of[i] * point->of[i] : 0;
    return noise_at(kind, sqrt(squares)) * (point->count > 1 ? noises[kind].own : 1);
}

/* Matérn's kernels of order 1/2, 3/2 and 5/2, scaled so that a step adds about a unit of variance
 * to the level, the slope or the curvature. */
static double along_one(enum jm_scatter_kind kind, double steps)
{
    double reach = kind == JM_SCATTER_CURVE ? CURVE_STEPS : MEMORY_STEPS, r = steps / reach;
    if (kind == JM_SCATTER_CURVE)
        return reach * reach * reach * reach * (1 + r + r * r / 3) * exp(-r);
    return (kind == JM_SCATTER_BEND ? reach * reach * reach / 4 * (1 + r) : reach / 2) * exp(-r);
}

/* Each parameter has its own departure: what goes wrong at a count of ranks does at every problem
 * size. */
static double shared_variance(enum jm_scatter_kind kind, const struct jm_steps *a,
                              const struct jm_steps *b)
{
    double sum = 0;
    for (size_t i = 0; i < a->count; i++) {
        /* A law departs less over a small step, beside that of another parameter. */
        double weight = a->count > 1 ? a->widths[i] * a->widths[i] : 1;
        sum += weight * along_one(kind, fabs(a->of[i] - b->of[i]));
        if (a->count > 1 && a->of[i] == b->of[i])
            sum += weight * noises[kind].shared * noise_at(kind, -a->of[i]);
    }
    return sum;
}

static double *row_of(const struct jm_scatter *scatter, size_t index)
{
    return scatter->lower + index * (index + 1) / 2;
}

/* As jm_scatter_foresee(), from the first `count` points. */
static double foresee(const struct jm_scatter *scatter, const struct jm_steps *point, size_t count,
                      double *weights)
{
    double variance = shared_variance(scatter->kind, point, point);
    for (size_t i = 0; i < count; i++) {
        const double *row = row_of(scatter, i);
        double weight = shared_variance(scatter->kind, point, &scatter->points[i]);
        weights[i] = (weight - jm_dot(row, weights, i)) * (1 / row[i]);
        variance -= weights[i] * weights[i];
    }
    return fmax(variance, 0) + jm_scatter_noise(scatter->kind, point);
}

double jm_scatter_foresee(const struct jm_scatter *scatter, const struct jm_steps *point,
                          double *weights)
{
    if (scatter->lower)
        return foresee(scatter, point, scatter->count, weights);
    for (size_t i = 0; i < scatter->count; i++)
        weights[i] = 0;
    return 1;
}

int jm_scatter_init(struct jm_scatter *scatter, enum jm_scatter_kind kind,
                    const struct jm_steps *points, size_t count)
{
    *scatter = (struct jm_scatter){.kind = kind, .points = points, .count = count};
    if (kind == JM_SCATTER_NOISE)
        return 0;
    if (!(scatter->lower = calloc(count * (count + 1) / 2, sizeof *scatter->lower)))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        double *row = row_of(scatter, i), variance = foresee(scatter, &points[i], i, row);
        row[i] = sqrt(variance);
        scatter->log_determinant += log(variance);
    }
    return 0;
}

void jm_scatter_free(struct jm_scatter *scatter)
{
    free(scatter->lower);
    scatter->lower = NULL;
}

void jm_scatter_whiten(const struct jm_scatter *scatter, const double *from, double *to,
                       size_t width)
{
    if (!scatter->lower && from != to)
        memcpy(to, from, scatter->count * width * sizeof *to);
    for (size_t i = 0; scatter->lower && i < scatter->count; i++) {
        const double *lower = row_of(scatter, i);
        jm_blend_rows(
            (struct jm_blend){to + i * width, from + i * width, 1 / lower[i], -1 / lower[i]},
            (struct jm_weighted_rows){to, lower, width, i});
    }
}
