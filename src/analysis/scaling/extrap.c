/* Several parameters: each gets its term along lines of points, and the terms are then combined. */
#include "analysis/scaling/extrap.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/scaling/vectors.h"

#define MAX_COLUMNS (JM_MAX_TERMS + 1)
#define MAX_ROTATION_ROUNDS 30

struct work {
    const struct jm_sweep *sweep;
    double *memory; /* MAX_COLUMNS numbers for each sample. */
    /* The parameters that matter, and the term of each. */
    size_t kept[JM_STUDY_MAX_PARAMS], kept_count;
    struct jm_extrap_fit alone[JM_STUDY_MAX_PARAMS];
};

/* The mean of the longest lines along `param` that pass through the first one's first point. */
static struct jm_line mean_line(const struct work *work, size_t param)
{
    const struct jm_repeats *samples = work->sweep->samples;
    size_t n = work->sweep->count, first = 0;
    struct jm_line line = {work->memory, work->memory + n, work->memory + 2 * n, 0};
    double *lengths = work->memory + 3 * n, *repeats = line.scratch;
    for (size_t i = 0; i < n; i++) {
        lengths[i] = 0;
        for (size_t j = 0; j < n; j++)
            lengths[i] += jm_samples_in_line(&samples[i], &samples[j], param);
        first = lengths[i] > lengths[first] ? i : first;
    }
    for (size_t i = 0; i < n; i++) {
        if (lengths[i] != lengths[first] || samples[i].at[param] != samples[first].at[param])
            continue;
        for (size_t j = 0; j < n; j++) {
            if (!jm_samples_in_line(&samples[i], &samples[j], param))
                continue;
            size_t at = 0;
            while (at < line.count && line.x[at] != samples[j].at[param])
                at++;
            if (at == line.count) {
                line.x[line.count++] = samples[j].at[param];
                line.y[at] = repeats[at] = 0;
            }
            line.y[at] += jm_repeats_mean(&samples[j]);
            repeats[at]++;
        }
    }
    for (size_t i = 0; i < line.count; i++)
        line.y[i] /= repeats[i];
    return line;
}

static void rotate(double *a, double *b, size_t n, double cosine, double sine)
{
    for (size_t i = 0; i < n; i++) {
        double old = a[i];
        a[i] = cosine * old - sine * b[i];
        b[i] = sine * old + cosine * b[i];
    }
}

/* Jacobi's singular value decomposition: turns the columns until they are at right angles, and
 * `axes` with them. */
static void decompose(double *columns, size_t n, size_t count, double axes[][MAX_COLUMNS])
{
    bool turned = true;
    for (int round = 0; turned && round < MAX_ROTATION_ROUNDS; round++) {
        turned = false;
        for (size_t i = 0; i < count; i++) {
            for (size_t j = i + 1; j < count; j++) {
                double *a = columns + i * n, *b = columns + j * n;
                double aa = jm_dot(a, a, n), bb = jm_dot(b, b, n), ab = jm_dot(a, b, n);
                if (!(fabs(ab) > 4 * DBL_EPSILON * sqrt(aa) * sqrt(bb)))
                    continue;
                double ratio = (bb - aa) / (2 * ab);
                double tangent = copysign(1, ratio) / (fabs(ratio) + hypot(1, ratio));
                double cosine = 1 / hypot(1, tangent);
                rotate(a, b, n, cosine, cosine * tangent);
                rotate(axes[i], axes[j], count, cosine, cosine * tangent);
                turned = true;
            }
        }
    }
}

/* Sets the coefficients by least squares, with LAPACK's cut for singular values. */
static void solve(const struct work *work, struct jm_formula *formula)
{
    const struct jm_repeats *samples = work->sweep->samples;
    size_t n = work->sweep->count, count = formula->term_count + 1;
    double axes[MAX_COLUMNS][MAX_COLUMNS] = {0}, squares[MAX_COLUMNS], largest = 0;
    for (size_t j = 0; j < count; j++) {
        axes[j][j] = 1;
        for (size_t i = 0; i < n; i++)
            work->memory[j * n + i] = j ? jm_term_value(&formula->terms[j - 1], samples[i].at) : 1;
    }
    decompose(work->memory, n, count, axes);
    for (size_t j = 0; j < count; j++) {
        squares[j] = jm_dot(work->memory + j * n, work->memory + j * n, n);
        largest = fmax(largest, squares[j]);
    }
    double solution[MAX_COLUMNS] = {0};
    for (size_t j = 0; j < count; j++) {
        if (sqrt(squares[j]) <= DBL_EPSILON / 2 * sqrt(largest))
            continue;
        double along = 0;
        for (size_t i = 0; i < n; i++)
            along += work->memory[j * n + i] * jm_repeats_mean(&samples[i]);
        for (size_t k = 0; k < count; k++)
            solution[k] += axes[j][k] * along / squares[j];
    }
    formula->constant = solution[0];
    for (size_t j = 1; j < count; j++)
        formula->terms[j - 1].coefficient = solution[j];
}

/* Each hexadecimal digit of `shape`, from the highest, is a term, whose bits are the kept
 * parameters that it multiplies. */
static struct jm_extrap_fit fit_shape(const struct work *work, unsigned shape)
{
    struct jm_extrap_fit fit = {0};
    for (int digit = JM_MAX_TERMS - 1; digit >= 0; digit--) {
        unsigned bits = shape >> (4 * digit) & 0xf;
        if (!bits)
            continue;
        struct jm_term *term = &fit.formula.terms[fit.formula.term_count++];
        term->coefficient = 1;
        for (size_t i = 0; i < work->kept_count; i++)
            if (bits >> i & 1)
                term->factors[work->kept[i]] = work->alone[i].formula.terms[0].factors[0];
    }
    solve(work, &fit.formula);
    fit.misfit = jm_formula_misfit(&fit.formula, work->sweep);
    return fit;
}

static bool every_term_matters(const struct jm_formula *formula, const struct jm_sweep *sweep)
{
    for (size_t j = 0; j < formula->term_count; j++) {
        bool matters = false;
        for (size_t i = 0; i < sweep->count && !matters; i++)
            matters = !(fabs(jm_term_value(&formula->terms[j], sweep->samples[i].at) /
                             jm_repeats_mean(&sweep->samples[i])) < JM_EXTRAP_LEAST_SHARE);
        if (!matters || formula->terms[j].coefficient == 0)
            return false;
    }
    return true;
}

/* The one parameter's own fit, unless all points give a better one. */
static struct jm_extrap_fit fit_one(const struct work *work)
{
    struct jm_extrap_fit own = work->alone[0], again = fit_shape(work, 0x1);
    struct jm_term *term = &own.formula.terms[0];
    struct jm_factor factor = term->factors[0];
    term->factors[0] = (struct jm_factor){0};
    term->factors[work->kept[0]] = factor;
    own.misfit = jm_formula_misfit(&own.formula, work->sweep);
    return again.misfit.smape < own.misfit.smape ? again : own;
}

static struct jm_extrap_fit combine(const struct work *work)
{
    static const unsigned none[] = {0, 0}, two[] = {0x3, 0x12, 0x13, 0x23, 0};
    static const unsigned three[] = {0x7,   0x124, 0x71,  0x72,  0x74,  0x73,  0x76,  0x75,
                                     0x734, 0x761, 0x752, 0x712, 0x714, 0x724, 0x34,  0x342,
                                     0x341, 0x52,  0x521, 0x524, 0x61,  0x612, 0x614, 0};
    static const unsigned four[] = {0xf, 0x1248, 0};
    static const unsigned *const shapes_by_count[] = {none, none, two, three, four};
    if (work->kept_count == 1)
        return fit_one(work);
    const unsigned *shape = shapes_by_count[work->kept_count];
    struct jm_extrap_fit best = fit_shape(work, *shape);
    while (*++shape) {
        struct jm_extrap_fit fit = fit_shape(work, *shape);
        if (fit.misfit.smape < best.misfit.smape && every_term_matters(&fit.formula, work->sweep))
            best = fit;
    }
    return best;
}

int jm_extrap_fit(const struct jm_sweep *sweep, size_t param_count, bool negative_exponents,
                  struct jm_extrap_fit *out)
{
    struct work work = {.sweep = sweep,
                        .memory = calloc(sweep->count, MAX_COLUMNS * sizeof(double))};
    if (!work.memory)
        return -ENOMEM;
    for (size_t param = 0; param < param_count; param++) {
        struct jm_line line = mean_line(&work, param);
        *out = jm_extrap_fit_line(&line, negative_exponents);
        work.alone[work.kept_count] = *out;
        work.kept[work.kept_count] = param;
        work.kept_count += out->formula.term_count;
    }
    if (param_count > 1)
        *out = combine(&work);
    free(work.memory);
    return 0;
}
