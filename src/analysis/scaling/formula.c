#include "analysis/scaling/formula.h"

#include <math.h>
#include <stdlib.h>

#include "formats/json.h"

double jm_factor_value(struct jm_factor factor, double x)
{
    double value = factor.over ? pow(x, (double)factor.over / factor.under) : 1;
    return factor.logs ? value * pow(log2(x), factor.logs) : value;
}

double jm_term_value(const struct jm_term *term, const double *at)
{
    double value = term->coefficient;
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++)
        value *= jm_factor_value(term->factors[i], at[i]);
    return value;
}

double jm_formula_value(const struct jm_formula *formula, const double *at)
{
    double value = formula->constant;
    for (size_t i = 0; i < formula->term_count; i++)
        value += jm_term_value(&formula->terms[i], at);
    return value;
}

double jm_symmetric_error(double predicted, double measured)
{
    double both = fabs(predicted) + fabs(measured);
    return both != 0 ? 200 * fabs(predicted - measured) / both : 0;
}

struct jm_misfit jm_formula_misfit(const struct jm_formula *formula, const struct jm_sweep *sweep)
{
    struct jm_misfit misfit = {0};
    for (size_t i = 0; i < sweep->count; i++) {
        double predicted = jm_formula_value(formula, sweep->samples[i].at);
        double measured = jm_repeats_mean(&sweep->samples[i]);
        misfit.smape += jm_symmetric_error(predicted, measured) / (double)sweep->count;
        misfit.rss += (predicted - measured) * (predicted - measured);
    }
    return misfit;
}

static void add_coefficient(struct jm_buffer *out, double value, enum jm_notation notation)
{
    char text[JM_NUMBER_SIZE];
    if (notation == JM_NOTATION_SHORT) {
        jm_buffer_printf(out, "%.4g", value);
    } else {
        jm_format_number(text, value);
        jm_buffer_add(out, text);
    }
}

static void add_power(struct jm_buffer *out, const char *form[2], const char *name, int over,
                      int under, bool is_short)
{
    if (over == 0)
        return;
    jm_buffer_printf(out, " %c %s%s%s", is_short && over < 0 ? '/' : '*', form[0], name, form[1]);
    over = is_short ? abs(over) : over;
    if (under != 1)
        jm_buffer_printf(out, "^(%d/%d)", over, under);
    else if (!is_short)
        jm_buffer_printf(out, "^(%d)", over);
    else if (over != 1)
        jm_buffer_printf(out, "^%d", over);
}

void jm_add_formula(struct jm_buffer *out, const struct jm_formula *formula, char *const *params,
                    enum jm_notation notation)
{
    const char *plain[] = {"", ""}, *binary[] = {"log2(", ")"}, *natural[] = {"(ln(", ")/ln(2))"};
    bool is_short = notation == JM_NOTATION_SHORT;
    bool has_constant = formula->constant != 0 || formula->term_count == 0;
    if (has_constant)
        add_coefficient(out, formula->constant, notation);
    for (size_t i = 0; i < formula->term_count; i++) {
        const struct jm_term *term = &formula->terms[i];
        bool follows = i > 0 || has_constant;
        bool subtracts = is_short && follows && term->coefficient < 0;
        jm_buffer_add(out, subtracts ? " - " : follows ? " + " : "");
        add_coefficient(out, subtracts ? -term->coefficient : term->coefficient, notation);
        for (size_t j = 0; j < JM_STUDY_MAX_PARAMS; j++) {
            struct jm_factor factor = term->factors[j];
            add_power(out, plain, params[j], factor.over, factor.under, is_short);
            add_power(out, notation == JM_NOTATION_LN ? natural : binary, params[j], factor.logs, 1,
                      is_short);
        }
    }
}
