/* What a watcher of Kubernetes adds to a job's report. Check jm_json_status() afterwards. */
#ifndef JM_REPORT_WATCHED_H
#define JM_REPORT_WATCHED_H

#include "analysis/job.h"
#include "analysis/ledger.h"
#include "formats/json.h"

/* The members that the report's `kubernetes` shares with /api/v1/kubernetes. */
void jm_put_watched(struct json_object *value, const struct jm_watched *job);

/* Adds `kubernetes`, and the pending time to `goodput`. A job that logged nothing gets a `goodput`
 * in which all time with its pods ready is taken as productive. */
void jm_put_kubernetes(struct json_object *report, const struct jm_job *job);

/* That `goodput` alone, from the archive; NULL if nobody watched the job. May block. */
struct json_object *jm_watched_goodput(const char *state_dir, const char *job_id, double now);
/* It cannot be cut to a window. */
static inline bool jm_query_is_whole(const struct jm_ledger_query *query)
{
    return isnan(query->from) && isnan(query->to) && isnan(query->window_seconds);
}
bool jm_is_watched_goodput(struct json_object *goodput);

/* Whether the report has nothing but what the watcher saw. */
bool jm_is_seen_from_outside(struct json_object *report);

/* Text. The first appends a sentence, and the others whole lines; each nothing for other jobs. */
void jm_add_watched_verdict(struct jm_buffer *out, struct json_object *goodput);
void jm_text_watched_time(struct json_object *goodput, struct jm_buffer *out);
void jm_text_kubernetes(struct json_object *report, struct jm_buffer *out);

#endif
