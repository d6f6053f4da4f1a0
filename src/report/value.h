/* A settled job as the members of its report. Check jm_json_status() afterwards. */
#ifndef JM_REPORT_VALUE_H
#define JM_REPORT_VALUE_H

#include "analysis/job.h"
#include "formats/json.h"

#define JM_REPORT_FORMAT 1

/* The members of `job`. */
void jm_put_job(struct json_object *value, const char *job_id, const struct jm_job *job);

/* `attempts` and `steps`. */
void jm_put_history(struct json_object *report, const struct jm_job *job);

/* From `allotted` to `ranks`. */
void jm_put_measurements(struct json_object *report, const struct jm_job *job);

/* `counters`, `gauges` and `histograms`. */
void jm_put_series(struct json_object *report, const struct jm_series_set *set);

/* `gpus` and `gpu_outlier`, and their totals in `resources`. */
void jm_put_gpus(struct json_object *report, const struct jm_series_set *set);

/* `file_systems`. */
void jm_put_file_systems(struct json_object *report, const struct jm_series_set *set);

/* Appends to the array `unchecked`. */
void jm_put_gaps(struct json_object *unchecked, const struct jm_job *job);

/* `state`, with `exit_code` or `signal`. */
void jm_put_outcome(struct json_object *value, const struct jm_outcome *outcome);

#endif
