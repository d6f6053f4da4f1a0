/* The default mode: many formulas, each under several kinds of scatter, weighed by how well they
 * explain the measurements. It works on logarithms, so every prediction is positive. */
#ifndef JM_ANALYSIS_SCALING_ENSEMBLE_H
#define JM_ANALYSIS_SCALING_ENSEMBLE_H

#include "analysis/scaling/formula.h"

struct jm_prediction {
    double value;
    double low, high; /* Hold 90% of new measurements. NAN if there is no interval. */
};

struct jm_ensemble;

/* `sweep` has two points or more. -EDOM unless the parameters that vary are positive, and the
 * values are too or are 0; or -ENOMEM. */
int jm_ensemble_fit(const struct jm_sweep *sweep, struct jm_ensemble **out);
void jm_ensemble_destroy(struct jm_ensemble *ensemble);

/* The likeliest one. */
struct jm_formula jm_ensemble_formula(const struct jm_ensemble *ensemble);

/* NAN where a parameter that varied is not positive. */
struct jm_prediction jm_ensemble_predict(struct jm_ensemble *ensemble, const double *at);

#endif
