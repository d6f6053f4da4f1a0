/* Finds the likeliest sums of a few terms, whose coefficients keep larger runs positive. */
#ifndef JM_ANALYSIS_SCALING_SEARCH_H
#define JM_ANALYSIS_SCALING_SEARCH_H

#include "analysis/scaling/terms.h"

#define JM_MAX_PARTS 4 /* The constant is one. */
#define JM_MAX_CANDIDATES 14

struct jm_candidate {
    size_t count;
    bool is_positive; /* Else the constant is negative, and no term falls. */
    uint16_t terms[JM_MAX_PARTS];
    double coefficients[JM_MAX_PARTS];
    double log_odds; /* Beforehand. */
    double score;    /* The logarithm of how likely it is, up to a constant. */
};

/* What is believed of the errors' scale: as much as `weight` errors of size `scale` would say. */
struct jm_scale_belief {
    double weight, scale;
};

struct jm_search {
    const struct jm_terms *terms;
    /* For each point, every term and then the value to reach, with errors that are independent and
     * alike. A last row holds the level, and is no point. */
    const double *rows;
    size_t point_count;
    struct jm_scale_belief belief;
    size_t rounds; /* Each tries every term once. */

    struct jm_candidate found[JM_MAX_CANDIDATES]; /* The best first. */
    size_t found_count;
};

/* Fills `found`. 0 or -ENOMEM. */
int jm_search_run(struct jm_search *search);

/* A coefficient is believed to lie within about this many factors of e of its estimate. */
#define JM_COEFFICIENT_DOUBT 1.5

#endif
