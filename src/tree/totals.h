/* What has reached the root: each job's sum, the sum of all, and each origin's last sequence. They
 * change together, in one logged record, which is why nothing counts twice. Times are Unix seconds.
 */
#ifndef JM_TREE_TOTALS_H
#define JM_TREE_TOTALS_H

#include "metrics/series.h"
#include "tree/messages.h"

/* Belongs to the totals. */
struct jm_cluster_job {
    const char *id;
    char launch[17]; /* Hex digits; the same after a replay, and others once it has been forgotten.
                      */
    double start_time, last_time;
    struct jm_series_set series;
    void *user; /* The caller's; NULL at first. */
};

struct jm_totals_hooks {
    struct jm_tree_log log;
    /* The job is new or has changed; also while replaying, until a record forgets it. */
    void (*changed)(void *context, struct jm_cluster_job *job);
    /* It is about to be freed by jm_totals_forget(), or by the replay of that. */
    void (*forgotten)(void *context, struct jm_cluster_job *job);
    void *context;
};

struct jm_totals;

/* Either callback may be NULL. 0 or -ENOMEM. */
int jm_totals_create(struct jm_totals_hooks hooks, struct jm_totals **out);
void jm_totals_destroy(struct jm_totals *totals);

int jm_totals_replay(struct jm_totals *totals, const void *record, size_t size);
int jm_totals_snapshot(const struct jm_totals *totals, struct jm_tree_log log);

/* Applies a checked batch if every stamp continues its origin's. Otherwise changes nothing, appends
 * the held stamps of those that do not to `refused`, and returns -ESTALE. Returns 1 if it logged a
 * record, 0 if there was no need, or fails as the log did. */
int jm_totals_apply(struct jm_totals *totals, const struct jm_batch *batch, double time,
                    struct jm_buffer *refused);

/* Frees a job whose sum is now kept elsewhere. Later increases start another by its id. */
int jm_totals_forget(struct jm_totals *totals, const char *job_id);

struct jm_cluster_job *jm_totals_job(const struct jm_totals *totals, const char *job_id);
void jm_totals_each_job(const struct jm_totals *totals,
                        void (*visit)(void *context, struct jm_cluster_job *job), void *context);
/* Of all jobs, the forgotten too. */
const struct jm_series_set *jm_totals_sum(const struct jm_totals *totals);

#endif
