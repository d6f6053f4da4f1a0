#include "analysis/scaling/ensemble.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/scaling/member.h"
#include "analysis/scaling/vectors.h"

#define MAX_MEMBERS (JM_SCATTER_KINDS * JM_MAX_CANDIDATES)
/* More points than this are fitted with noise alone, since the other kinds cost their cube. */
#define MAX_CORRELATED_POINTS 300
/* The weight of the row that keeps a formula from shrinking towards 0, where every relative error
 * is a harmless 1. */
#define LEVEL_WEIGHT 10.0
/* Where there are zeroes, errors are relative to the value plus this share of the mean. */
#define ZERO_SHARE 0.02
/* A formula that is this close at every point is taken to be the law behind counts. */
#define EXACT_SCALE 1e-5
#define LEAST_WEIGHT 0.01
/* Dense points do not make a law change faster. */
#define MAX_STEPS 8
/* A value above both its neighbours by more than this factor was disturbed, and is cut to that. */
#define PEAK_FACTOR 1.5
/* Beyond the measured range the law may change in ways that no point shows. The interval's reach
 * gains this for each doubling. */
#define SURPRISE 0.05
/* A grid has points to spare for testing a law, so there it gains at most this share of itself. */
#define GRID_SURPRISE 0.5
/* A constant that is at most this share of every value is left by rounding. */
#define ROUNDING_SHARE 1e-9
/* Members that disagree widen the interval, so each one's own variance counts this much. */
#define OWN_VARIANCE 0.7
/* In log odds: what makes up, with several parameters, for the tempering of a formula that fits. */
#define GRID_NOISE_BONUS 2.0

/* How likely each kind is beforehand, and its errors' usual size. */
static const struct {
    double log_odds, scale;
} priors[JM_SCATTER_KINDS] = {
    [JM_SCATTER_NOISE] = {0, 0.012}, [JM_SCATTER_DRIFT] = {0, 0.14},  [JM_SCATTER_BEND] = {1, 0.33},
    [JM_SCATTER_REGIME] = {0, 0.03}, [JM_SCATTER_CURVE] = {1, 0.087},
};

struct jm_ensemble {
    struct jm_terms terms;
    struct jm_extent extents[JM_STUDY_MAX_PARAMS];
    bool is_even[JM_STUDY_MAX_PARAMS];
    double step[JM_STUDY_MAX_PARAMS]; /* Relative to the largest value. */
    size_t count;                     /* Of points. */
    double offset;                    /* Added to every value. */
    double least;                     /* Of the values, with the offset. */
    bool is_exact;
    struct jm_candidate plainest; /* The likeliest with noise alone. */
    struct jm_steps *points;
    struct jm_scatter scatters[JM_SCATTER_KINDS];
    size_t kind_count;
    struct jm_fitted_member members[MAX_MEMBERS];
    double weights[MAX_MEMBERS];
    size_t member_count;
    double *member_rows;
    double *outlook_weights; /* For each kind and point. */
};

void jm_ensemble_destroy(struct jm_ensemble *ensemble)
{
    if (!ensemble)
        return;
    for (size_t i = 0; i < JM_SCATTER_KINDS; i++)
        jm_scatter_free(&ensemble->scatters[i]);
    free(ensemble->points);
    free(ensemble->member_rows);
    free(ensemble->outlook_weights);
    free(ensemble);
}

static struct jm_steps steps_of(const struct jm_ensemble *ensemble, const double *at)
{
    struct jm_steps steps = {0};
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++) {
        if (ensemble->extents[i].distinct < 2)
            continue;
        double ratio = at[i] / ensemble->extents[i].max;
        double distance = ensemble->is_even[i] && ratio < 1 ? ratio - 1 : log(ratio);
        steps.widths[steps.count] = fmin(ensemble->step[i] / M_LN2, 1);
        steps.of[steps.count++] = distance / ensemble->step[i];
    }
    return steps;
}

/* Whether the values are spaced more like 10, 20, 30 than like 1, 2, 4. */
static bool is_evenly_spaced(const struct jm_sweep *sweep, size_t param, struct jm_extent extent)
{
    double plain = 0, logarithmic = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        double x = sweep->samples[i].at[param];
        plain += (x - extent.min) / (extent.max - extent.min) - 0.5;
        logarithmic += log(x / extent.min) / log(extent.max / extent.min) - 0.5;
    }
    return fabs(plain) < fabs(logarithmic) / 2;
}

static int survey(struct jm_ensemble *ensemble, const struct jm_sweep *sweep)
{
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++) {
        struct jm_extent extent = ensemble->extents[i] = jm_sweep_extent(sweep, i);
        if (extent.distinct < 2)
            continue;
        if (extent.min <= 0)
            return -EDOM;
        ensemble->is_even[i] = is_evenly_spaced(sweep, i, extent);
        double ratio = extent.min / extent.max,
               range = ensemble->is_even[i] ? 1 - ratio : -log(ratio);
        ensemble->step[i] = range / fmin((double)extent.distinct - 1, MAX_STEPS);
    }
    double least = INFINITY, sum = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        least = fmin(least, jm_repeats_mean(&sweep->samples[i]));
        sum += jm_repeats_mean(&sweep->samples[i]);
        ensemble->points[i] = steps_of(ensemble, sweep->samples[i].at);
    }
    ensemble->offset = least == 0 ? ZERO_SHARE * sum / (double)sweep->count : 0;
    ensemble->least = least + ensemble->offset;
    jm_terms_choose(&ensemble->terms, ensemble->extents);
    return least < 0 || sum == 0 ? -EDOM : 0;
}

/* The relative error of a point's mean, as the repeats show it; with no weight if there are none.
 */
static struct jm_scale_belief repeat_error(const struct jm_sweep *sweep, double offset)
{
    double freedom = 0, squares = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        const struct jm_repeats *sample = &sweep->samples[i];
        double mean = jm_repeats_mean(sample) + offset;
        freedom += (double)sample->count - 1;
        squares += sample->squares / mean / mean / (double)sample->count;
    }
    return (struct jm_scale_belief){freedom, freedom > 0 ? sqrt(squares / freedom) : 0};
}

static struct jm_scale_belief belief_for(enum jm_scatter_kind kind, struct jm_scale_belief repeats)
{
    if (kind == JM_SCATTER_NOISE && repeats.weight >= 2)
        return (struct jm_scale_belief){3, fmax(1.2 * repeats.scale, 1e-3)};
    return (struct jm_scale_belief){kind == JM_SCATTER_NOISE ? 1 : 1.5,
                                    fmax(priors[kind].scale, repeats.scale)};
}

/* Fills `rows` as a search needs them. */
static void prepare(const struct jm_scatter *scatter, const double *ratios, size_t width,
                    double *rows)
{
    size_t n = scatter->count;
    double weights[JM_STUDY_MAX_POINTS], total = 0;
    for (size_t i = 0; i < n; i++)
        total += weights[i] = 1 / jm_scatter_noise(scatter->kind, &scatter->points[i]);
    jm_blend_rows((struct jm_blend){rows + n * width, .scale = LEVEL_WEIGHT / sqrt(total)},
                  (struct jm_weighted_rows){ratios, weights, width, n});
    jm_scatter_whiten(scatter, ratios, rows, width);
}

/* Whether the formula meets every point, with enough points to spare that this is no luck. */
static bool is_exact(const struct jm_fitted_member *member, size_t point_count)
{
    size_t count = member->formula.count;
    double tolerance = point_count > count + 1 ? EXACT_SCALE : EXACT_SCALE / 10;
    for (size_t i = 0; i < point_count; i++)
        if (fabs(member->rows[i * (count + 1) + count]) > tolerance)
            return false;
    return point_count > count && point_count > 2;
}

static int add_members(struct jm_ensemble *ensemble, const struct jm_scatter *scatter,
                       const double *ratios, double *rows, struct jm_scale_belief belief)
{
    size_t width = ensemble->terms.count + 1, n = ensemble->count;
    prepare(scatter, ratios, width, rows);
    /* An exact law must be found, while other kinds of scatter make up for a formula that is near.
     */
    size_t rounds = 2 * ensemble->terms.varying + 1;
    if (scatter->kind == JM_SCATTER_NOISE)
        rounds = 3 * rounds + 1;
    struct jm_search search = {&ensemble->terms, rows, n, belief, rounds, .found_count = 0};
    if (jm_search_run(&search) < 0)
        return -ENOMEM;
    /* The rest of the marginal likelihood, by which kinds of scatter compare. */
    int sign;
    double common =
        priors[scatter->kind].log_odds +
        (ensemble->terms.varying > 1 && scatter->kind == JM_SCATTER_NOISE ? GRID_NOISE_BONUS : 0) -
        scatter->log_determinant / 2 +
        belief.weight / 2 * log(belief.weight * belief.scale * belief.scale) +
        lgamma_r(((double)n + belief.weight) / 2, &sign) - lgamma_r(belief.weight / 2, &sign);
    for (size_t i = 0; i < search.found_count; i++) {
        struct jm_fitted_member *member = &ensemble->members[ensemble->member_count];
        member->formula = search.found[i];
        member->rows = ensemble->member_rows + ensemble->member_count * n * JM_MEMBER_WIDTH;
        if (!jm_fitted_member_fit(member, scatter, ratios, width, belief))
            continue;
        member->score += common;
        ensemble->member_count++;
    }
    return 0;
}

/* Leaves only the simplest formula that is exact, if there is one. */
static void prefer_exact(struct jm_ensemble *ensemble, const double *ratios)
{
    const struct jm_fitted_member *best = NULL;
    for (size_t i = 0; i < ensemble->member_count; i++) {
        const struct jm_fitted_member *member = &ensemble->members[i];
        if (is_exact(member, ensemble->count) &&
            (!best || member->formula.count < best->formula.count))
            best = member;
    }
    if (!best)
        return;
    ensemble->members[0] = *best;
    ensemble->member_count = ensemble->kind_count = 1;
    ensemble->is_exact =
        jm_fitted_member_fit(ensemble->members, ensemble->scatters, ratios,
                             ensemble->terms.count + 1, (struct jm_scale_belief){1, EXACT_SCALE});
}

static const struct jm_fitted_member *best_member(const struct jm_ensemble *ensemble)
{
    const struct jm_fitted_member *best = ensemble->members;
    for (size_t i = 1; i < ensemble->member_count; i++)
        best = ensemble->members[i].score > best->score ? &ensemble->members[i] : best;
    return best;
}

/* Sets the weights, and drops the members that have next to none. */
static void weigh(struct jm_ensemble *ensemble)
{
    double best = best_member(ensemble)->score, values = 1;
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++)
        values += (double)ensemble->extents[i].distinct - 1;
    /* The points of a grid share their lines' errors, and so say less than their number suggests.
     */
    double temper = pow(fmin(values / (double)ensemble->count, 1), 1.5);
    size_t kept = 0;
    for (size_t i = 0; i < ensemble->member_count; i++) {
        double weight = exp((ensemble->members[i].score - best) * temper);
        if (weight < LEAST_WEIGHT)
            continue;
        ensemble->weights[kept] = weight;
        ensemble->members[kept++] = ensemble->members[i];
    }
    ensemble->member_count = kept;
}

/* A sample's mean, cut down if it is a lone peak along a parameter. No law of the search has one.
 */
static double calmed(const struct jm_sweep *sweep, const struct jm_repeats *sample)
{
    double value = jm_repeats_mean(sample);
    for (size_t param = 0; param < JM_STUDY_MAX_PARAMS; param++) {
        const struct jm_repeats *below = NULL, *above = NULL;
        for (const struct jm_repeats *other = sweep->samples; other < sweep->samples + sweep->count;
             other++) {
            double x = other->at[param];
            if (x == sample->at[param] || !jm_samples_in_line(sample, other, param))
                continue;
            if (x < sample->at[param] && (!below || x > below->at[param]))
                below = other;
            if (x > sample->at[param] && (!above || x < above->at[param]))
                above = other;
        }
        if (below && above)
            value = fmin(value, PEAK_FACTOR * fmax(jm_repeats_mean(below), jm_repeats_mean(above)));
    }
    return value;
}

static int fit(struct jm_ensemble *ensemble, const struct jm_sweep *sweep)
{
    size_t width = ensemble->terms.count + 1, n = ensemble->count;
    double *ratios = malloc((2 * n + 1) * width * sizeof *ratios);
    if (!ratios)
        return -ENOMEM;
    for (size_t i = 0; i < n; i++) {
        struct jm_factor_values factors;
        jm_terms_factors(&ensemble->terms, sweep->samples[i].at, &factors);
        double scale = 1 / (calmed(sweep, &sweep->samples[i]) + ensemble->offset);
        for (size_t j = 0; j + 1 < width; j++)
            ratios[i * width + j] = jm_terms_value(&ensemble->terms, j, &factors) * scale;
        ratios[i * width + width - 1] = 1;
    }
    struct jm_scale_belief repeats = repeat_error(sweep, ensemble->offset);
    ensemble->kind_count = n <= MAX_CORRELATED_POINTS ? JM_SCATTER_KINDS : 1;
    int rc = 0;
    for (size_t kind = 0; kind < ensemble->kind_count && rc == 0; kind++) {
        struct jm_scatter *scatter = &ensemble->scatters[kind];
        if ((rc = jm_scatter_init(scatter, kind, ensemble->points, n)) == 0)
            rc = add_members(ensemble, scatter, ratios, ratios + n * width,
                             belief_for(kind, repeats));
        if (rc == 0 && kind == JM_SCATTER_NOISE && repeats.scale < EXACT_SCALE)
            prefer_exact(ensemble, ratios);
        if (kind == JM_SCATTER_NOISE)
            ensemble->plainest = best_member(ensemble)->formula;
    }
    free(ratios);
    weigh(ensemble);
    return rc == 0 && ensemble->member_count == 0 ? -EDOM : rc;
}

int jm_ensemble_fit(const struct jm_sweep *sweep, struct jm_ensemble **out)
{
    size_t n = sweep->count;
    struct jm_ensemble *ensemble = calloc(1, sizeof *ensemble);
    int rc = -ENOMEM;
    if (ensemble && (ensemble->points = calloc(n, sizeof *ensemble->points)) &&
        (ensemble->member_rows = malloc(n * MAX_MEMBERS * JM_MEMBER_WIDTH * sizeof(double))) &&
        (ensemble->outlook_weights = calloc(n * JM_SCATTER_KINDS, sizeof(double)))) {
        ensemble->count = n;
        if ((rc = survey(ensemble, sweep)) == 0)
            rc = fit(ensemble, sweep);
    }
    if (rc < 0)
        jm_ensemble_destroy(ensemble);
    *out = rc < 0 ? NULL : ensemble;
    return rc;
}

struct jm_formula jm_ensemble_formula(const struct jm_ensemble *ensemble)
{
    const struct jm_candidate *candidate = &ensemble->plainest;
    struct jm_formula formula = {0};
    for (size_t j = 0; j < candidate->count; j++) {
        if (candidate->terms[j] == 0)
            formula.constant = candidate->coefficients[j] - ensemble->offset;
        else
            formula.terms[formula.term_count++] =
                jm_terms_get(&ensemble->terms, candidate->terms[j], candidate->coefficients[j]);
    }
    if (fabs(formula.constant) < ROUNDING_SHARE * ensemble->least)
        formula.constant = 0;
    return formula;
}

/* Fills `components` with the members that have something to say there, and returns how many. */
static size_t consult(struct jm_ensemble *ensemble, const double *at,
                      struct jm_component *components)
{
    struct jm_steps steps = steps_of(ensemble, at);
    struct jm_outlook outlooks[JM_SCATTER_KINDS];
    for (size_t kind = 0; kind < ensemble->kind_count; kind++) {
        double *weights = ensemble->outlook_weights + kind * ensemble->count;
        double variance = jm_scatter_foresee(&ensemble->scatters[kind], &steps, weights);
        outlooks[kind] =
            (struct jm_outlook){weights, kind == JM_SCATTER_NOISE ? 0 : ensemble->count, variance};
    }
    struct jm_factor_values factors;
    jm_terms_factors(&ensemble->terms, at, &factors);
    size_t count = 0;
    for (size_t i = 0; i < ensemble->member_count; i++) {
        const struct jm_fitted_member *member = &ensemble->members[i];
        double terms[JM_MAX_PARTS] = {0};
        for (size_t j = 0; j < member->formula.count; j++)
            terms[j] = jm_terms_value(&ensemble->terms, member->formula.terms[j], &factors);
        components[count].weight = ensemble->weights[i];
        count +=
            jm_fitted_member_predict(member, terms, &outlooks[member->kind], &components[count]);
    }
    return count;
}

/* Where every formula has come down to 0, all that is known is that it is less than was measured.
 */
static struct jm_prediction predict_below(struct jm_ensemble *ensemble, const double *at)
{
    double edge[JM_STUDY_MAX_PARAMS], share = 1;
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++) {
        bool is_below = ensemble->extents[i].distinct > 1 && at[i] < ensemble->extents[i].min;
        edge[i] = is_below ? ensemble->extents[i].min : at[i];
        share *= is_below ? at[i] / edge[i] : 1;
    }
    if (share == 1)
        return (struct jm_prediction){NAN, NAN, NAN};
    struct jm_prediction there = jm_ensemble_predict(ensemble, edge);
    return (struct jm_prediction){there.value * share, 0, there.high};
}

struct jm_prediction jm_ensemble_predict(struct jm_ensemble *ensemble, const double *at)
{
    double octaves = 0;
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++) {
        struct jm_extent extent = ensemble->extents[i];
        if (extent.distinct > 1 && !(at[i] > 0))
            return (struct jm_prediction){NAN, NAN, NAN};
        if (extent.distinct > 1)
            octaves += fmax(fmax(log2(at[i] / extent.max), log2(extent.min / at[i])), 0);
    }
    struct jm_component components[MAX_MEMBERS];
    size_t count = consult(ensemble, at, components);
    if (count == 0)
        return predict_below(ensemble, at);
    double surprise = ensemble->is_exact ? 0 : SURPRISE * octaves;
    for (size_t i = 0; i < count; i++) {
        double own = components[i].reach, added = surprise;
        if (ensemble->terms.varying > 1)
            added = fmin(added, GRID_SURPRISE * own * octaves);
        components[i].reach = sqrt(own * own * OWN_VARIANCE + added * added);
    }
    double low = jm_mixture_quantile(components, count, 0.05);
    double high = jm_mixture_quantile(components, count, 0.95);
    double middle = jm_mixture_estimate(components, count, low, high);
    return (struct jm_prediction){fmax(exp(middle) - ensemble->offset, 0),
                                  fmax(exp(low) - ensemble->offset, 0),
                                  fmax(exp(high) - ensemble->offset, 0)};
}
