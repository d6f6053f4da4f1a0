/* The model that Extra-P 4.2.5 picks with its default modelers, from the mean of the repeats. */
#ifndef JM_ANALYSIS_SCALING_EXTRAP_H
#define JM_ANALYSIS_SCALING_EXTRAP_H

#include "analysis/scaling/formula.h"

struct jm_extrap_fit {
    struct jm_formula formula;
    struct jm_misfit misfit; /* With one parameter, of each point when it is left out. */
};

/* `negative_exponents` is its option allow_negative_exponents. 0 or -ENOMEM. */
int jm_extrap_fit(const struct jm_sweep *sweep, size_t param_count, bool negative_exponents,
                  struct jm_extrap_fit *out);

/* Between its two files: the search along one parameter, which is the first of the formula. */
struct jm_line {
    double *x, *y;
    double *scratch; /* As long as the others. */
    size_t count;
};

struct jm_extrap_fit jm_extrap_fit_line(const struct jm_line *line, bool negative_exponents);

/* A term that never gives this share of a value is rejected, and so small a constant is noise. */
#define JM_EXTRAP_LEAST_SHARE 0.0005

#endif
