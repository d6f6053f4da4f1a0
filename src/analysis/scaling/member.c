#include "analysis/scaling/member.h"

#include <math.h>

#include "analysis/scaling/vectors.h"

/* In log odds. Coefficients' priors are centred on their estimates, which flatters each. */
#define PART_COST 0.7

/* Replaces `vector` by the solution of lower * x = vector. */
static void substitute(const struct jm_fitted_member *member, double *vector)
{
    for (size_t j = 0; j < member->formula.count; j++)
        vector[j] = (vector[j] - jm_dot(member->lower[j], vector, j)) / member->lower[j][j];
}

/* One step of Gauss and Newton in the logarithms of the coefficients. Returns the squared errors
 * that it leaves, and sets the determinant of the precision over that of the prior. */
static double step(struct jm_fitted_member *member, double products[][JM_MEMBER_WIDTH],
                   double variance, double *determinant)
{
    size_t count = member->formula.count;
    double ridge = variance / (JM_COEFFICIENT_DOUBT * JM_COEFFICIENT_DOUBT);
    *determinant = 1;
    for (size_t j = 0; j < count; j++) {
        double *row = member->lower[j];
        for (size_t k = 0; k < j; k++)
            row[k] = (products[j][k] - jm_dot(row, member->lower[k], k)) / member->lower[k][k];
        double rest = products[j][j] - jm_dot(row, row, j), pivot = (rest > 0 ? rest : 0) + ridge;
        row[j] = sqrt(pivot);
        *determinant *= pivot / ridge;
        member->shift[j] = products[count][j];
    }
    substitute(member, member->shift);
    double left = products[count][count] - jm_dot(member->shift, member->shift, count);
    return left > 0 ? left : 0;
}

bool jm_fitted_member_fit(struct jm_fitted_member *member, const struct jm_scatter *scatter,
                          const double *ratios, size_t width, struct jm_scale_belief belief)
{
    const struct jm_candidate *formula = &member->formula;
    size_t count = formula->count, n = scatter->count;
    for (size_t i = 0; i < n; i++) {
        double *row = member->rows + i * (count + 1), sum = 0;
        for (size_t j = 0; j < count; j++)
            sum += row[j] = formula->coefficients[j] * ratios[i * width + formula->terms[j]];
        if (!(sum > 0) || isinf(sum))
            return false;
        for (size_t j = 0; j < count; j++)
            row[j] /= sum;
        row[count] = -log(sum);
    }
    jm_scatter_whiten(scatter, member->rows, member->rows, count + 1);
    double products[JM_MEMBER_WIDTH][JM_MEMBER_WIDTH] = {0};
    for (const double *row = member->rows; row < member->rows + n * (count + 1); row += count + 1)
        for (size_t j = 0; j <= count; j++)
            for (size_t k = 0; k <= j; k++)
                products[j][k] += row[j] * row[k];

    double prior_squares = belief.weight * belief.scale * belief.scale, determinant;
    double evidence = (double)n + belief.weight, freedom = evidence - (double)count;
    double variance = (products[count][count] + prior_squares) / freedom;
    double squares = step(member, products, variance, &determinant) + prior_squares;
    member->kind = scatter->kind;
    member->reach = sqrt(squares / freedom) * jm_student_95(freedom);
    member->score = formula->log_odds - PART_COST * (double)count -
                    (log(determinant) + evidence * log(squares)) / 2;
    return isfinite(member->score);
}

bool jm_fitted_member_predict(const struct jm_fitted_member *member,
                              const double terms[JM_MAX_PARTS], const struct jm_outlook *outlook,
                              struct jm_component *out)
{
    size_t count = member->formula.count;
    double sum = jm_dot(member->formula.coefficients, terms, count), own[JM_MEMBER_WIDTH] = {0};
    if (!(sum > 0) || isinf(sum))
        return false;
    for (size_t j = 0; j < count; j++)
        own[j] = member->formula.coefficients[j] * terms[j] / sum;
    for (size_t i = 0; i < outlook->count; i++)
        jm_add_scaled(own, member->rows + i * (count + 1), -outlook->weights[i], count + 1);
    substitute(member, own);
    out->centre = log(sum) - own[count] + jm_dot(own, member->shift, count);
    out->reach = member->reach * sqrt(outlook->variance + jm_dot(own, own, count));
    return isfinite(out->centre) && isfinite(out->reach);
}
