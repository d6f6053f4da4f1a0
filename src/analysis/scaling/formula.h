/* Scaling formulas in Extra-P's normal form: a sum of terms c * x^i * log2(x)^j * y^k * ... */
#ifndef JM_ANALYSIS_SCALING_FORMULA_H
#define JM_ANALYSIS_SCALING_FORMULA_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "metrics/study.h"

#define JM_MAX_TERMS JM_STUDY_MAX_PARAMS

/* x^(over/under) * log2(x)^logs. All zeroes is 1. */
struct jm_factor {
    int16_t over, under, logs;
};

struct jm_term {
    double coefficient;
    struct jm_factor factors[JM_STUDY_MAX_PARAMS];
};

struct jm_formula {
    double constant;
    struct jm_term terms[JM_MAX_TERMS];
    size_t term_count;
};

double jm_factor_value(struct jm_factor factor, double x);
double jm_term_value(const struct jm_term *term, const double *at);
double jm_formula_value(const struct jm_formula *formula, const double *at);

/* One point's part of the symmetric mean absolute percentage error: from 0 to 200. */
double jm_symmetric_error(double predicted, double measured);

struct jm_misfit {
    double smape; /* Percent. */
    double rss;
};

struct jm_misfit jm_formula_misfit(const struct jm_formula *formula, const struct jm_sweep *sweep);

enum jm_notation {
    JM_NOTATION_SHORT,  /* 5 + 1000 / p + 0.5 * log2(p), to four digits. */
    JM_NOTATION_EXTRAP, /* 5 + 1000 * p^(-1) + 0.5 * log2(p)^(1), to every digit. */
    JM_NOTATION_LN,     /* The same, with (ln(p)/ln(2)) for log2(p). */
};

void jm_add_formula(struct jm_buffer *out, const struct jm_formula *formula, char *const *params,
                    enum jm_notation notation);

#endif
