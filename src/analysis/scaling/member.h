/* One formula under one kind of scatter, fitted to the logarithms of the measurements. */
#ifndef JM_ANALYSIS_SCALING_MEMBER_H
#define JM_ANALYSIS_SCALING_MEMBER_H

#include "analysis/scaling/mixture.h"
#include "analysis/scaling/scatter.h"
#include "analysis/scaling/search.h"

/* Numbers that a member keeps for each point. */
#define JM_MEMBER_WIDTH (JM_MAX_PARTS + 1)

struct jm_fitted_member {
    struct jm_candidate formula;
    enum jm_scatter_kind kind;
    /* For each point, whitened: each term's share of the formula, and then the error. */
    double *rows;
    double lower[JM_MAX_PARTS]
                [JM_MAX_PARTS]; /* Cholesky's factor of the coefficients' precision. */
    double shift[JM_MAX_PARTS]; /* What the errors say, through that factor. */
    double reach;               /* Of the 95% quantile, for a unit of variance. */
    double score;
};

/* `formula` and `rows` are set. `ratios` has, for each point, each term over the value, and one
 * number more. False if the formula is 0 at a point. */
bool jm_fitted_member_fit(struct jm_fitted_member *member, const struct jm_scatter *scatter,
                          const double *ratios, size_t width, struct jm_scale_belief belief);

/* What its scatter foresees at a point: as from jm_scatter_foresee(). */
struct jm_outlook {
    const double *weights;
    size_t count;
    double variance;
};

/* The logarithm of the value, given those of its terms. False if the formula is 0 there. */
bool jm_fitted_member_predict(const struct jm_fitted_member *member,
                              const double terms[JM_MAX_PARTS], const struct jm_outlook *outlook,
                              struct jm_component *out);

#endif
