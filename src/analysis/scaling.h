/* A model of how one measured quantity scales. */
#ifndef JM_ANALYSIS_SCALING_H
#define JM_ANALYSIS_SCALING_H

#include "analysis/scaling/ensemble.h"

enum jm_model_mode {
    JM_MODE_DEFAULT,
    JM_MODE_EXTRAP,
    JM_MODE_EXTRAP_NEGATIVE, /* With negative exponents allowed. */
};

struct jm_model {
    struct jm_formula formula;
    struct jm_misfit misfit;
    struct jm_ensemble *ensemble; /* NULL where the formula alone predicts. */
    double reach;                 /* Of its interval then, or NAN. */
    double floor;
};

/* `sweep` has two points or more, and need not outlive the model. 0 or -ENOMEM. */
int jm_model_fit(const struct jm_sweep *sweep, size_t param_count, enum jm_model_mode mode,
                 struct jm_model *out);
void jm_model_free(struct jm_model *model);

/* `at` has JM_STUDY_MAX_PARAMS numbers. NAN where the model has no value. */
struct jm_prediction jm_model_predict(const struct jm_model *model, const double *at);

/* As many values of each parameter as a model should have. */
#define JM_ADVISED_VALUES 5
#define JM_MAX_NEXT_RUNS (JM_STUDY_MAX_PARAMS * JM_ADVISED_VALUES)

struct jm_next_runs {
    double at[JM_MAX_NEXT_RUNS][JM_STUDY_MAX_PARAMS];
    size_t count;
};

/* The points to measure so that each parameter has been varied enough, and apart from the others.
 */
void jm_next_runs(const struct jm_sweep *sweep, size_t param_count, struct jm_next_runs *out);

#endif
