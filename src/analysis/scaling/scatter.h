/* How measurements may stray from a formula: a covariance of the logarithms of their ratios to it,
 * up to one scale that the fit finds. */
#ifndef JM_ANALYSIS_SCALING_SCATTER_H
#define JM_ANALYSIS_SCALING_SCATTER_H

#include <stdbool.h>

#include "metrics/study.h"

enum jm_scatter_kind {
    JM_SCATTER_NOISE,  /* Each by itself: the formula is right. */
    JM_SCATTER_DRIFT,  /* The level wanders from one size to the next. */
    JM_SCATTER_BEND,   /* The exponent does. */
    JM_SCATTER_REGIME, /* Small runs obey another law than large ones. */
    JM_SCATTER_CURVE,  /* The exponent changes steadily, with hardly any noise. */
    JM_SCATTER_KINDS,
};

/* A point, in steps of the usual distance between neighbours, from the largest value of each
 * parameter. */
struct jm_steps {
    double of[JM_STUDY_MAX_PARAMS]; /* Of the parameters that vary. */
    size_t count;
    double widths[JM_STUDY_MAX_PARAMS]; /* Of a step, in doublings, and at most 1. */
};

struct jm_scatter {
    enum jm_scatter_kind kind;
    const struct jm_steps *points;
    size_t count;
    double *lower; /* Cholesky's factor, row by row; NULL for noise. */
    double log_determinant;
};

/* `points` must outlive it. 0 or -ENOMEM. */
int jm_scatter_init(struct jm_scatter *scatter, enum jm_scatter_kind kind,
                    const struct jm_steps *points, size_t count);
void jm_scatter_free(struct jm_scatter *scatter);

/* The variance that a point shares with no other. */
double jm_scatter_noise(enum jm_scatter_kind kind, const struct jm_steps *point);

/* Makes the errors in each of `width` columns independent and alike. `from` has a row per point,
 * and may be `to`. */
void jm_scatter_whiten(const struct jm_scatter *scatter, const double *from, double *to,
                       size_t width);

/* Fills `weights`, whose product with whitened errors is the error to expect at a new point, and
 * returns the variance that remains. */
double jm_scatter_foresee(const struct jm_scatter *scatter, const struct jm_steps *point,
                          double *weights);

#endif
