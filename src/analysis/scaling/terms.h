/* The terms that the default mode builds formulas from, each with how likely it is beforehand. */
#ifndef JM_ANALYSIS_SCALING_TERMS_H
#define JM_ANALYSIS_SCALING_TERMS_H

#include "analysis/scaling/formula.h"

#define JM_MAX_FACTORS 48
#define JM_MAX_CHOICES 1296

/* Term 0 is the constant. */
struct jm_terms {
    size_t count;
    size_t factor_counts[JM_STUDY_MAX_PARAMS];
    size_t varying; /* How many parameters have more than one value. */
    struct jm_term_choice {
        uint8_t factors[JM_STUDY_MAX_PARAMS];
        bool falls; /* With any parameter. */
        float log_odds;
    } items[JM_MAX_CHOICES];
};

void jm_terms_choose(struct jm_terms *terms, const struct jm_extent extents[JM_STUDY_MAX_PARAMS]);

/* Every factor at one point. None is negative. */
struct jm_factor_values {
    double of[JM_STUDY_MAX_PARAMS][JM_MAX_FACTORS];
};

void jm_terms_factors(const struct jm_terms *terms, const double *at, struct jm_factor_values *out);

static inline double jm_terms_value(const struct jm_terms *terms, size_t index,
                                    const struct jm_factor_values *values)
{
    const uint8_t *factors = terms->items[index].factors;
    return values->of[0][factors[0]] * values->of[1][factors[1]] * values->of[2][factors[2]] *
           values->of[3][factors[3]];
}

struct jm_term jm_terms_get(const struct jm_terms *terms, size_t index, double coefficient);

#endif
