#include "analysis/scaling.h"

#include <errno.h>
#include <math.h>

#include "analysis/scaling/extrap.h"
#include "analysis/scaling/mixture.h"

int jm_model_fit(const struct jm_sweep *sweep, size_t param_count, enum jm_model_mode mode,
                 struct jm_model *out)
{
    *out = (struct jm_model){.reach = NAN, .floor = -INFINITY};
    int rc = mode == JM_MODE_DEFAULT ? jm_ensemble_fit(sweep, &out->ensemble) : -EDOM;
    if (rc == 0) {
        out->formula = jm_ensemble_formula(out->ensemble);
        out->misfit = jm_formula_misfit(&out->formula, sweep);
    }
    if (rc != -EDOM)
        return rc;
    /* Extra-P's way also serves where there are no logarithms to take. */
    struct jm_extrap_fit fit = {0};
    rc = jm_extrap_fit(sweep, param_count, mode == JM_MODE_EXTRAP_NEGATIVE, &fit);
    out->formula = fit.formula;
    out->misfit = fit.misfit;
    if (mode == JM_MODE_DEFAULT) {
        double freedom = (double)sweep->count - 1;
        out->reach = sqrt(fit.misfit.rss / freedom) * jm_student_95(freedom);
        out->floor = 0;
        for (size_t i = 0; i < sweep->count; i++)
            out->floor = jm_repeats_mean(&sweep->samples[i]) < 0 ? -INFINITY : out->floor;
    }
    return rc;
}

void jm_model_free(struct jm_model *model)
{
    jm_ensemble_destroy(model->ensemble);
    model->ensemble = NULL;
}

struct jm_prediction jm_model_predict(const struct jm_model *model, const double *at)
{
    if (model->ensemble)
        return jm_ensemble_predict(model->ensemble, at);
    double value = jm_formula_value(&model->formula, at);
    if (isnan(value + model->reach))
        return (struct jm_prediction){value, NAN, NAN};
    return (struct jm_prediction){fmax(value, model->floor),
                                  fmax(value - model->reach, model->floor),
                                  fmax(value + model->reach, model->floor)};
}
