/* Scaling models and advice on job size, as JSON and as text.
 *
 * `options` is an object of texts, named as the flags and query parameters are: command, job,
 * metric, mode, predict (points with semicolons between), params, where, curve, at, sizes, deadline
 * and efficiency. A mistake in them is -EINVAL. Release each `*out` with json_object_put(). */
#ifndef JM_REPORT_SCALING_H
#define JM_REPORT_SCALING_H

#include "formats/json.h"
#include "metrics/study.h"

/* The newest this many jobs of a command are read. */
#define JM_MAX_RUNS 1000

/* Appends to `runs` what models need of a job's report. */
void jm_runs_add(struct json_object *runs, struct json_object *report);

/* The values of `runs` that `options` ask for, over their parameters. Sets in `about` the members
 * `runs`, `fixed` and `notes`. -ENODATA if none can be used. Free `study` in any case. */
int jm_runs_study(struct json_object *runs, struct json_object *options, struct jm_study *study,
                  struct json_object *about, struct jm_error *err);

/* Adds `parameters`, `models` and `next_runs` to `value`, which may be such an `about`. With too
 * few points for any model, `models` is empty and `why` says so. */
int jm_models_build(const struct jm_study *study, struct json_object *options,
                    struct json_object *value, struct jm_error *err);

/* Both of the above. */
int jm_models_of_runs(struct json_object *runs, struct json_object *options,
                      struct json_object **out, struct jm_error *err);

/* With too few runs, `sizes` is empty and `why` says so. */
int jm_advice_of_runs(struct json_object *runs, struct json_object *options,
                      struct json_object **out, struct jm_error *err);

void jm_models_text(struct json_object *value, struct jm_buffer *out);
void jm_advice_text(struct json_object *value, struct jm_buffer *out);

#endif
