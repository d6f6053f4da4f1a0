/* Every term is tried beside a base of others. The next base is the best formula so far, with or
 * without one of its terms, that has not been one yet. */
#include "analysis/scaling/search.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/scaling/vectors.h"

#define MAX_ROUNDS 64
#define INVERSE_TERM 2 /* 1 / x, if one parameter varies. */
/* A term of which the base leaves less than this share, squared, adds nothing to it. */
#define INDEPENDENCE 1e-13
/* In log odds: a formula this far behind the best has no say. */
#define HOPELESS 6.0
/* Nor has one whose fit alone is this far behind, however plain it is. */
#define WORST_FIT 9.0
#define NEGATIVE_CONSTANT_COST 3.0
/* Of one parameter, a fixed cost and two terms is how programs often scale. */
#define THREE_PART_BONUS 1.0

struct base {
    size_t count;
    uint16_t terms[JM_MAX_PARTS];
};

struct state {
    struct jm_search *search;
    size_t height, width;
    double *squares; /* Of each column. */
    double *reaches; /* Each column's product with the values. */
    struct base last;
    double most_misfit; /* Of a formula that is worth scoring. */
    /* The base's orthonormal columns, then what they leave of the values. */
    double *columns[JM_MAX_PARTS];
    /* Each column's product with those. */
    double *products[JM_MAX_PARTS];
    uint64_t tried[MAX_ROUNDS];
    size_t tried_count;
};

/* The same for any order of the terms. */
static uint64_t key_of(const uint16_t *terms, size_t count)
{
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;
        for (size_t j = 0; j < count; j++)
            rank += terms[j] < terms[i];
        key |= (uint64_t)(terms[i] + 1) << (16 * rank);
    }
    return key;
}

static void keep(struct jm_search *search, const struct jm_candidate *candidate)
{
    uint64_t key = key_of(candidate->terms, candidate->count);
    for (size_t i = 0; i < search->found_count; i++)
        if (search->found[i].count == candidate->count &&
            fabs(search->found[i].log_odds - candidate->log_odds) < 1e-6 &&
            key_of(search->found[i].terms, search->found[i].count) == key)
            return;
    search->found_count += search->found_count < JM_MAX_CANDIDATES;
    size_t at = search->found_count - 1;
    for (; at > 0 && search->found[at - 1].score < candidate->score; at--)
        search->found[at] = search->found[at - 1];
    search->found[at] = *candidate;
}

/* Takes from a column what the first `count` orthonormal ones have of it. */
static double *orthogonalise(struct state *state, size_t term, size_t count)
{
    double *column = state->columns[count];
    for (size_t i = 0; i < state->height; i++)
        column[i] = state->search->rows[i * state->width + term];
    /* Twice, since terms can be nearly parallel. */
    for (size_t pass = 0; pass < 2; pass++)
        for (size_t k = 0; k < count; k++)
            jm_add_scaled(column, state->columns[k],
                          -jm_dot(column, state->columns[k], state->height), state->height);
    return column;
}

/* Fills `columns` and `products` by Gram and Schmidt, from where the last base differs. */
static void project(struct state *state, const struct base *base)
{
    size_t j = 0, width = state->width;
    while (j < base->count && j < state->last.count && base->terms[j] == state->last.terms[j])
        j++;
    state->last = *base;
    for (; j < base->count; j++) {
        double *column = orthogonalise(state, base->terms[j], j);
        double scale = 1 / sqrt(jm_dot(column, column, state->height));
        for (size_t i = 0; i < state->height; i++)
            column[i] *= scale;
        jm_blend_rows((struct jm_blend){state->products[j], .scale = 1},
                      (struct jm_weighted_rows){state->search->rows, column, width, state->height});
    }
    orthogonalise(state, width - 1, j);
    memcpy(state->products[j], state->reaches, width * sizeof(double));
    for (size_t k = 0; k < j; k++)
        jm_add_scaled(state->products[j], state->products[k], -state->products[k][width - 1],
                      width);
}

static bool has_falling_term(const struct jm_terms *terms, const struct jm_candidate *candidate)
{
    for (size_t j = 0; j < candidate->count; j++)
        if (terms->items[candidate->terms[j]].falls)
            return true;
    return false;
}

/* Solves for the base's coefficients, given the last. False if the sum could fall below 0 in larger
 * runs. */
static bool complete(const struct state *state, struct jm_candidate *candidate)
{
    candidate->is_positive = true;
    for (size_t j = candidate->count - 1; j-- > 0;) {
        const double *products = state->products[j];
        double rest = products[state->width - 1];
        for (size_t k = j + 1; k < candidate->count; k++)
            rest -= products[candidate->terms[k]] * candidate->coefficients[k];
        if (!(rest > 0) &&
            (candidate->terms[j] != 0 || has_falling_term(state->search->terms, candidate)))
            return false;
        candidate->is_positive &= rest > 0;
        candidate->coefficients[j] = rest / products[candidate->terms[j]];
    }
    return true;
}

static double least_score(const struct jm_search *search)
{
    if (search->found_count == 0)
        return -INFINITY;
    double hopeless = search->found[0].score - HOPELESS;
    double last = search->found[search->found_count - 1].score;
    return search->found_count == JM_MAX_CANDIDATES && last > hopeless ? last : hopeless;
}

/* Occam's factor, roughly: a formula pays for how finely each coefficient must be set. */
static double fineness(const struct state *state, const struct jm_candidate *candidate,
                       double last_squares, double variance)
{
    double product = 1, doubt = JM_COEFFICIENT_DOUBT * JM_COEFFICIENT_DOUBT / variance;
    for (size_t j = 1; j < candidate->count; j++) {
        double diagonal = state->products[j][candidate->terms[j]];
        double squares = j + 1 < candidate->count ? diagonal * diagonal : last_squares;
        product *= 1 + doubt * squares * candidate->coefficients[j] * candidate->coefficients[j];
    }
    return product;
}

/* At most 0.06 below the logarithm, and far cheaper: a double's bits are nearly its logarithm. */
static double log_at_least(double x)
{
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return ((double)bits * 0x1p-52 - 1023) * M_LN2;
}

static void extend(struct state *state, const struct base *base)
{
    struct jm_search *search = state->search;
    state->tried[state->tried_count++] = key_of(base->terms, base->count);
    project(state, base);
    size_t last = base->count;
    double unexplained = jm_dot(state->columns[last], state->columns[last], state->height);
    double prior_squares = search->belief.weight * search->belief.scale * search->belief.scale;
    double evidence = (double)search->point_count + search->belief.weight, base_odds = 0;
    struct jm_candidate candidate = {.count = last + 1};
    if (candidate.count == 3 && search->terms->varying == 1)
        base_odds = THREE_PART_BONUS;
    for (size_t j = 0; j < last; j++)
        base_odds += search->terms->items[candidate.terms[j] = base->terms[j]].log_odds;
    double least_gain = unexplained + prior_squares - state->most_misfit;
    uint16_t gainful[JM_MAX_CHOICES];
    size_t gainful_count = jm_gainful_columns(
        (struct jm_projections){state->squares, state->products, last, search->terms->count},
        least_gain, gainful);
    for (size_t i = 0; i < gainful_count; i++) {
        size_t term = gainful[i];
        double reach = state->products[last][term], squares = state->squares[term];
        for (size_t j = 0; j < last; j++)
            squares -= state->products[j][term] * state->products[j][term];
        /* The bar rises as better formulas are found. */
        if (reach * reach < least_gain * squares ||
            !(squares > INDEPENDENCE * state->squares[term]))
            continue;
        candidate.terms[last] = (uint16_t)term;
        candidate.coefficients[last] = reach / squares;
        double misfit = unexplained - reach * candidate.coefficients[last];
        misfit = (misfit > 0 ? misfit : 0) + prior_squares;
        candidate.log_odds = base_odds + search->terms->items[term].log_odds;
        if (candidate.log_odds - (evidence - 1) / 2 * log_at_least(misfit) <= least_score(search) ||
            !complete(state, &candidate))
            continue;
        candidate.log_odds -= candidate.is_positive ? 0 : NEGATIVE_CONSTANT_COST;
        double variance = misfit / (evidence - (double)candidate.count);
        double fine = fineness(state, &candidate, squares, variance);
        if (candidate.log_odds - ((evidence - 1) * log_at_least(misfit) + log_at_least(fine)) / 2 <=
            least_score(search))
            continue;
        candidate.score = candidate.log_odds - (evidence - 1) / 2 * log(misfit) - log(fine) / 2;
        if (!(candidate.score > least_score(search)))
            continue;
        keep(search, &candidate);
        if (candidate.score == search->found[0].score) {
            state->most_misfit = misfit * exp(2 * WORST_FIT / (evidence - 1));
            least_gain = unexplained + prior_squares - state->most_misfit;
        }
    }
}

static bool is_worth_trying(const struct state *state, const struct base *base)
{
    size_t most_parts = state->search->terms->varying > 1 ? JM_MAX_PARTS : JM_MAX_PARTS - 1;
    if (base->count >= most_parts || base->count >= state->search->point_count)
        return false;
    uint64_t key = key_of(base->terms, base->count);
    for (size_t i = 0; i < state->tried_count; i++)
        if (state->tried[i] == key)
            return false;
    return true;
}

static bool next_base(const struct state *state, struct base *base)
{
    for (size_t i = 0; i < state->search->found_count; i++) {
        const struct jm_candidate *candidate = &state->search->found[i];
        for (size_t dropped = candidate->count + 1; dropped-- > 0;) {
            base->count = 0;
            for (size_t j = 0; j < candidate->count; j++)
                if (j != dropped)
                    base->terms[base->count++] = candidate->terms[j];
            if (is_worth_trying(state, base))
                return true;
        }
    }
    return false;
}

int jm_search_run(struct jm_search *search)
{
    struct state state = {search, search->point_count + 1, search->terms->count + 1,
                          .most_misfit = INFINITY};
    double *memory =
        calloc(2 * state.width + JM_MAX_PARTS * (state.width + state.height), sizeof *memory);
    if (!memory)
        return -ENOMEM;
    state.squares = memory;
    state.reaches = memory + state.width;
    for (size_t j = 0; j < JM_MAX_PARTS; j++) {
        state.columns[j] = memory + 2 * state.width + j * (state.width + state.height);
        state.products[j] = state.columns[j] + state.height;
    }
    struct jm_weighted_rows rows = {search->rows, orthogonalise(&state, state.width - 1, 0),
                                    state.width, state.height};
    jm_column_squares(state.squares, rows);
    jm_blend_rows((struct jm_blend){state.reaches, .scale = 1}, rows);
    search->found_count = 0;
    /* Amdahl's law is a base even where it fits badly alone, as when times fall and rise. */
    static const struct base first[] = {{0}, {1, {0}}, {2, {0, INVERSE_TERM}}};
    for (size_t i = 0; i < (search->terms->varying == 1 ? 3 : 2); i++)
        if (is_worth_trying(&state, &first[i]))
            extend(&state, &first[i]);
    struct base base;
    while (state.tried_count < search->rounds && state.tried_count < MAX_ROUNDS &&
           next_base(&state, &base))
        extend(&state, &base);
    free(memory);
    return 0;
}
