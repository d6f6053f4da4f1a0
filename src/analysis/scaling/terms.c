#include "analysis/scaling/terms.h"

#include <math.h>

#include "base/array.h"

/* Laws that algorithms are known for weigh more than the exponents between them. With more
 * parameters, only the first few are combined. */
static const struct {
    struct jm_factor factor;
    double weight;
} laws[] = {
    {{0, 1, 0}, 0},    {{1, 1, 0}, 10},  {{-1, 1, 0}, 14},   {{0, 1, 1}, 8},    {{2, 1, 0}, 4},
    {{1, 2, 0}, 4},    {{3, 1, 0}, 2},   {{-1, 2, 0}, 2},    {{1, 1, 1}, 3},    {{0, 1, 2}, 2},
    {{3, 2, 0}, 1.5},  {{2, 3, 0}, 1.5}, {{-2, 3, 0}, 2},    {{1, 3, 0}, 1.5},  {{2, 1, 1}, 0.7},
    {{-2, 1, 0}, 0.3}, {{3, 4, 0}, 0.7}, {{5, 4, 0}, 0.7},   {{1, 4, 0}, 0.7},  {{-1, 3, 0}, 0.7},
    {{-5, 6, 0}, 1},   {{5, 2, 0}, 0.5}, {{-1, 1, 1}, 0.5},  {{1, 2, 1}, 0.7},  {{1, 1, 2}, 0.5},
    {{4, 3, 0}, 0.4},  {{7, 4, 0}, 0.4}, {{3, 2, 1}, 0.3},   {{-5, 4, 0}, 0.4}, {{-3, 2, 0}, 0.3},
    {{-1, 4, 0}, 0.4}, {{3, 1, 1}, 0.2}, {{-3, 1, 0}, 0.05}, {{4, 1, 0}, 0.1},  {{5, 3, 0}, 0.2},
    {{7, 3, 0}, 0.2},  {{8, 3, 0}, 0.2}, {{2, 1, 2}, 0.15},  {{-3, 4, 0}, 0.5}, {{1, 3, 1}, 0.2},
};
_Static_assert(JM_COUNT(laws) <= JM_MAX_FACTORS, "every law needs a place");

/* A run nearly always has a fixed cost. */
#define CONSTANT_ODDS 1.8
/* That a term leaves out a given one of several parameters. */
#define ABSENT_SHARE 0.35

void jm_terms_choose(struct jm_terms *terms, const struct jm_extent extents[JM_STUDY_MAX_PARAMS])
{
    static const size_t laws_by_params[] = {1, JM_COUNT(laws), 15, 9, 6};
    terms->varying = 0;
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++)
        terms->varying += extents[i].distinct > 1;
    size_t used = laws_by_params[terms->varying];
    double total = 0, log_shares[JM_COUNT(laws)] = {log(ABSENT_SHARE)};
    for (size_t i = 1; i < used; i++)
        total += laws[i].weight;
    for (size_t i = 1; i < used; i++)
        log_shares[i] = log(laws[i].weight / total * (terms->varying > 1 ? 1 - ABSENT_SHARE : 1));
    terms->count = 1;
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++)
        terms->count *= terms->factor_counts[i] = extents[i].distinct > 1 ? used : 1;
    for (size_t index = 0; index < terms->count; index++) {
        struct jm_term_choice *choice = &terms->items[index];
        *choice = (struct jm_term_choice){0};
        for (size_t i = 0, rest = index; i < JM_STUDY_MAX_PARAMS;
             rest /= terms->factor_counts[i++]) {
            choice->factors[i] = (uint8_t)(rest % terms->factor_counts[i]);
            choice->falls |= laws[choice->factors[i]].factor.over < 0;
            if (terms->factor_counts[i] > 1)
                choice->log_odds += (float)log_shares[choice->factors[i]];
        }
    }
    terms->items[0].log_odds = (float)log(CONSTANT_ODDS);
}

void jm_terms_factors(const struct jm_terms *terms, const double *at, struct jm_factor_values *out)
{
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++) {
        out->of[i][0] = 1;
        if (terms->factor_counts[i] == 1)
            continue;
        double octaves = log2(at[i]), logs[] = {1, fmax(octaves, 0), 0};
        logs[2] = logs[1] * logs[1];
        for (size_t j = 1; j < terms->factor_counts[i]; j++) {
            struct jm_factor factor = laws[j].factor;
            out->of[i][j] = exp2(octaves * factor.over / factor.under) * logs[factor.logs];
        }
    }
}

struct jm_term jm_terms_get(const struct jm_terms *terms, size_t index, double coefficient)
{
    struct jm_term term = {.coefficient = coefficient};
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++)
        term.factors[i] = laws[terms->items[index].factors[i]].factor;
    return term;
}
