/* Which stored runs make a study. A run is as jm_runs_add() leaves it. */
#ifndef JM_REPORT_SCALING_RUNS_H
#define JM_REPORT_SCALING_RUNS_H

#include "report/scaling/points.h"

/* Adds to `chosen` the runs that completed, match `where` and have the same parameters, and notes
 * the others in `about`. */
int jm_runs_choose(struct json_object *runs, struct json_object *options,
                   struct json_object *chosen, struct json_object *about, struct jm_error *err);

/* Whether the option `params`, if it is given, lists this one. */
bool jm_param_is_wanted(struct json_object *options, const char *name);

/* As jm_runs_study(), of runs that are chosen. `metric` is as the option. */
int jm_chosen_study(struct json_object *chosen, struct json_object *options, const char *metric,
                    struct jm_study *study, struct json_object *about, struct jm_error *err);

static inline const char *jm_run_text(struct json_object *run, const char *key)
{
    return jm_json_text_or(jm_json_get(run, "job"), key, "");
}

static inline const char *jm_run_param(struct json_object *run, const char *name)
{
    return jm_json_text(jm_json_get(run, "params"), name);
}

#endif
