/* Joins what a watcher of Kubernetes saw of a job with what ran in its pods. The watcher's attempts
 * are the job's. One in which no `run` was seen gets a part for each of its nodes. */
#ifndef JM_ANALYSIS_WATCHED_H
#define JM_ANALYSIS_WATCHED_H

#include "metrics/profile.h"

struct jm_job;

/* A job has several if its name was used again. */
struct jm_watched_record {
    struct jm_watched watched;
    bool is_silent; /* The watcher stopped before the job ended. */
};

/* Its records must come before the job's other parts, as they do by name. 0 or -ENOMEM. */
int jm_job_add_watched(struct jm_job *job, const struct jm_watched *watched,
                       enum jm_part_state state);

/* The attempt in which a part with this span began, or NULL. `key` then names it. */
#define JM_STAY_KEY_SIZE 64
const struct jm_stay *jm_job_stay_at(const struct jm_job *job, double start, double end,
                                     char key[JM_STAY_KEY_SIZE]);

/* The first and the last step of settling. */
int jm_job_join_watched(struct jm_job *job);
void jm_job_conclude_watched(struct jm_job *job);

/* The record that was created last, or NULL. */
const struct jm_watched_record *jm_job_latest_watched(const struct jm_job *job);

#endif
