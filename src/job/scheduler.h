/* What a batch scheduler's variables say. */
#ifndef JM_JOB_SCHEDULER_H
#define JM_JOB_SCHEDULER_H

#include "base/buffer.h"
#include "job/identity.h"

/* Sets the identity's scheduler fields and allotment, and appends the job's id to `job_id`. Does
 * nothing outside a scheduler. Returns 0 or -ENOMEM. */
int jm_scheduler_find(char *const *env, struct jm_identity *identity, struct jm_buffer *job_id);

#define JM_SCHEDULER_ID_SIZE 256

/* The job's id alone, or "" outside a scheduler. Allocates nothing. */
void jm_scheduler_job_id(char *const *env, char id[JM_SCHEDULER_ID_SIZE]);

/* How often the scheduler has restarted this job. */
int jm_scheduler_restarts(char *const *env);

#endif
