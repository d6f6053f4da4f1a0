/* What a job's events add to its report. Check jm_json_status() afterwards. */
#ifndef JM_REPORT_TRAINING_H
#define JM_REPORT_TRAINING_H

#include "analysis/job.h"
#include "analysis/ledger.h"
#include "formats/json.h"
#include "store/job_ledger.h"

/* All zeroes is a job with no events. */
struct jm_training {
    struct json_object *goodput; /* Release it with json_object_put(). */
    bool running;
    /* Set by jm_training_read() alone: release it with jm_job_ledger_destroy(). */
    struct jm_job_ledger *ledger;
    struct jm_goodput summary; /* Its arrays belong to `ledger`. */
    struct jm_log_facts facts;
};

/* Reads the job's ledger, and adds its series to `series`. The first few damaged lines go to
 * `damage`, and so does a failure to read. Returns 0 or -ENOMEM; blocks if the archive does. */
int jm_training_read(const char *state_dir, const char *job_id, double now,
                     struct jm_series_set *series,
                     void (*damage)(void *context, const char *path, const char *why),
                     void *context, struct jm_training *out);

/* The same for an interval, and with a failure for a job that has no events. */
int jm_training_query(const char *state_dir, const char *job_id, double now,
                      struct jm_ledger_query query, struct jm_training *out, struct jm_error *err);

/* Quick however long the job is, and good only for jm_put_logged_job(). */
int jm_training_skim(const char *state_dir, const char *job_id, double now,
                     struct jm_training *out);

/* Adds to the report's `job` what the events say of a job that `run` never saw. */
void jm_put_logged_job(struct json_object *value, const struct jm_training *training);
/* For one whose end nobody saw: it was killed if its log breaks off. */
void jm_put_logged_end(struct json_object *value, const struct jm_training *training);

/* `goodput` and `progress`. */
void jm_put_training(struct json_object *report, const struct jm_training *training);

/* Adds each rank's time in steps to `ranks`, and their range as `step_spread`. */
void jm_put_step_times(struct json_object *report, const struct jm_series_set *series);

#endif
