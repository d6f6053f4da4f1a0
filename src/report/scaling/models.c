#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "formats/units.h"
#include "report/scaling/points.h"

#define MAX_PREDICTIONS 100
#define CURVE_POINTS 60
/* A curve goes on to this many times the largest value that was measured. */
#define CURVE_REACH 4

static const char *const modes[] = {
    [JM_MODE_DEFAULT] = "default",
    [JM_MODE_EXTRAP] = "extrap",
    [JM_MODE_EXTRAP_NEGATIVE] = "extrap-negative",
};

struct plan {
    const struct jm_study *study;
    enum jm_model_mode mode;
    double points[MAX_PREDICTIONS][JM_STUDY_MAX_PARAMS];
    size_t point_count;
    int curve; /* The parameter along which to sample, or -1. */
};

static int read_plan(struct plan *plan, struct json_object *options, struct json_object *fixed,
                     struct jm_error *err)
{
    const char *mode = jm_json_text_or(options, "mode", modes[0]);
    while (strcmp(mode, modes[plan->mode]) != 0)
        if (++plan->mode == JM_COUNT(modes))
            return jm_fail(err, -EINVAL, "the mode is default, extrap or extrap-negative");
    for (const char *text = jm_json_text_or(options, "predict", ""); *text;) {
        if (plan->point_count == MAX_PREDICTIONS)
            return jm_fail(err, -EINVAL, "predict at most %d points at once", MAX_PREDICTIONS);
        if (jm_point_parse(&text, plan->study, fixed, plan->points[plan->point_count++], err) < 0)
            return -EINVAL;
    }
    const char *curve = jm_json_text(options, "curve");
    plan->curve = !curve ? -1 : *curve ? jm_study_param(plan->study, curve) : 0;
    if (curve && plan->curve < 0)
        return jm_fail(err, -EINVAL, "curve: %.60s is no parameter that varies", curve);
    return 0;
}

static struct jm_prediction predict(const struct jm_model *model, const double *at)
{
    struct jm_prediction exact = jm_model_predict(model, at);
    if (!model->ensemble)
        return exact;
    return (struct jm_prediction){jm_rounded(exact.value), jm_rounded(exact.low),
                                  jm_rounded(exact.high)};
}

static int put_predictions(const struct plan *plan, const struct jm_sweep *sweep,
                           const struct jm_model *model, struct json_object *value,
                           struct jm_error *err)
{
    struct json_object *list = jm_json_put_array(value, "predictions");
    for (size_t i = 0; i < plan->point_count; i++) {
        double at[JM_STUDY_MAX_PARAMS];
        memcpy(at, plan->points[i], sizeof at);
        int rc = jm_point_complete(plan->study, sweep, at, err);
        if (rc < 0 && plan->study->sweep_count == 1)
            return rc;
        struct json_object *item = jm_json_put_object(list, NULL);
        jm_put_point(item, "at", plan->study, at);
        if (rc < 0) {
            jm_json_put_text(item, "why", err->message);
            continue;
        }
        struct jm_prediction prediction = predict(model, at);
        jm_json_put_number(item, "value", prediction.value);
        jm_json_put_number(item, "low", prediction.low);
        jm_json_put_number(item, "high", prediction.high);
    }
    return 0;
}

static void put_samples(const struct plan *plan, const struct jm_sweep *sweep,
                        struct json_object *value)
{
    struct json_object *list = jm_json_put_array(value, "points");
    for (const struct jm_repeats *sample = sweep->samples; sample < sweep->samples + sweep->count;
         sample++) {
        struct json_object *item = jm_json_put_object(list, NULL);
        jm_put_point(item, "at", plan->study, sample->at);
        jm_json_put_number(item, "value", jm_repeats_mean(sample));
        jm_json_put_number(item, "min", sample->min);
        jm_json_put_number(item, "max", sample->max);
        jm_json_put_number(item, "runs", (double)sample->count);
    }
}

/* The other parameters are as in the first prediction, or else at their largest. */
static void put_curve(const struct plan *plan, const struct jm_sweep *sweep,
                      const struct jm_model *model, struct json_object *value)
{
    double at[JM_STUDY_MAX_PARAMS] = {0};
    for (size_t i = 0; i < plan->study->param_count; i++)
        at[i] = plan->point_count ? plan->points[0][i] : NAN;
    if (jm_point_complete(plan->study, sweep, at, NULL) < 0)
        return;
    struct jm_extent extent = jm_sweep_extent(sweep, (size_t)plan->curve);
    double first = fmin(extent.min, at[plan->curve]);
    double last = fmax(extent.min + CURVE_REACH * (extent.max - extent.min), at[plan->curve]);
    if (first > 0)
        last = fmax(CURVE_REACH * extent.max, at[plan->curve]);
    struct json_object *curve = jm_json_put_object(value, "curve");
    jm_json_put_text(curve, "parameter", plan->study->params[plan->curve]);
    at[plan->curve] = NAN;
    jm_put_point(curve, "at", plan->study, at);
    struct json_object *list = jm_json_put_array(curve, "points");
    for (int i = 0; i <= CURVE_POINTS && extent.distinct > 1; i++) {
        double share = (double)i / CURVE_POINTS;
        at[plan->curve] = jm_rounded(first > 0 ? first * pow(last / first, share)
                                               : first + (last - first) * share);
        struct jm_prediction prediction = predict(model, at);
        if (!isfinite(prediction.value))
            continue;
        struct json_object *row = jm_json_put_array(list, NULL);
        jm_json_put_number(row, NULL, at[plan->curve]);
        jm_json_put_number(row, NULL, prediction.value);
        jm_json_put_number(row, NULL, prediction.low);
        jm_json_put_number(row, NULL, prediction.high);
    }
}

static int put_model(const struct plan *plan, const struct jm_sweep *sweep,
                     struct json_object *models, struct jm_error *err)
{
    struct jm_model model;
    if (jm_model_fit(sweep, plan->study->param_count, plan->mode, &model) < 0)
        return jm_fail(err, -ENOMEM, "no memory for a model");
    bool is_ours = plan->mode == JM_MODE_DEFAULT;
    struct json_object *value = jm_json_put_object(models, NULL);
    struct jm_buffer formula = {0};
    jm_add_formula(&formula, &model.formula, plan->study->params,
                   is_ours ? JM_NOTATION_SHORT : JM_NOTATION_EXTRAP);
    jm_json_put_text(value, "callpath", sweep->callpath);
    jm_json_put_text(value, "metric", sweep->metric);
    jm_json_put_text(value, "formula", jm_buffer_text(&formula));
    jm_buffer_free(&formula);
    jm_json_put_number(value, "smape",
                       is_ours ? jm_rounded(model.misfit.smape) : model.misfit.smape);
    jm_json_put_number(value, "rss", is_ours ? jm_rounded(model.misfit.rss) : model.misfit.rss);
    int rc = put_predictions(plan, sweep, &model, value, err);
    if (plan->curve >= 0) {
        put_samples(plan, sweep, value);
        put_curve(plan, sweep, &model, value);
    }
    jm_model_free(&model);
    return rc;
}

static void explain_lone_point(const struct jm_study *study, const struct jm_sweep *sweep,
                               size_t others, struct json_object *value)
{
    struct jm_buffer text = {0};
    if (sweep->line)
        jm_buffer_printf(&text, "line %zu: ", sweep->line);
    jm_buffer_printf(&text, "%.100s%s%.100s was measured at only one point, ", sweep->callpath,
                     *sweep->callpath ? ", " : "", sweep->metric);
    for (size_t i = 0; i < study->param_count; i++)
        jm_buffer_printf(&text, "%s%.60s=%g", i ? "," : "", study->params[i],
                         sweep->samples->at[i]);
    if (others > 0)
        jm_buffer_printf(&text, ", as were %zu other series", others);
    if (jm_json_length(jm_json_get(value, "models")) > 0)
        jm_put_note(value, "No model: %s.", jm_buffer_text(&text));
    else
        jm_json_put_text(value, "why", jm_buffer_text(&text));
    jm_buffer_free(&text);
}

/* Runs have had their metric picked already. */
static bool is_wanted(const struct jm_sweep *sweep, struct json_object *options,
                      struct json_object *value)
{
    const char *metric = jm_json_text_or(options, "metric", "all");
    return jm_json_get(value, "runs") || strcmp(metric, "all") == 0 ||
           strcmp(metric, sweep->metric) == 0;
}

int jm_models_build(const struct jm_study *study, struct json_object *options,
                    struct json_object *value, struct jm_error *err)
{
    struct plan plan = {.study = study};
    int rc = read_plan(&plan, options, jm_json_get(value, "fixed"), err);
    if (rc < 0)
        return rc;
    jm_json_put_text(value, "mode", modes[plan.mode]);
    struct json_object *params = jm_json_put_array(value, "parameters");
    for (size_t i = 0; i < study->param_count; i++)
        jm_json_put_text(params, NULL, study->params[i]);
    struct json_object *models = jm_json_put_array(value, "models");
    const struct jm_sweep *fullest = NULL, *lone = NULL;
    size_t lone_count = 0;
    for (size_t i = 0; i < study->sweep_count && rc == 0; i++) {
        const struct jm_sweep *sweep = study->sweeps[i];
        if (!is_wanted(sweep, options, value))
            continue;
        fullest = !fullest || sweep->count > fullest->count ? sweep : fullest;
        if (sweep->count > 1)
            rc = put_model(&plan, sweep, models, err);
        else if (lone_count++ == 0)
            lone = sweep;
    }
    if (!fullest)
        return jm_fail(err, -ENODATA, "there is no metric %.100s; the first is '%.100s'",
                       jm_json_text_or(options, "metric", ""),
                       study->sweep_count ? study->sweeps[0]->metric : "");
    if (lone)
        explain_lone_point(study, lone, lone_count - 1, value);
    jm_note_ties(value, study, fullest);
    jm_put_next_runs(value, study, fullest);
    return rc == 0 && jm_json_status() < 0 ? jm_fail(err, -ENOMEM, "no memory") : rc;
}

int jm_models_of_runs(struct json_object *runs, struct json_object *options,
                      struct json_object **out, struct jm_error *err)
{
    struct jm_study study = {0};
    *out = json_object_new_object();
    jm_json_put_text(*out, "command", jm_json_text(options, "command"));
    int rc = jm_runs_study(runs, options, &study, *out, err);
    if (rc == 0)
        rc = jm_models_build(&study, options, *out, err);
    jm_study_free(&study);
    return rc;
}
