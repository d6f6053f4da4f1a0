/* Accounts for the GPUs of parts that have no `run` to do it. */
#ifndef JM_AGENT_DAEMON_OBSERVER_JOB_GPUS_H
#define JM_AGENT_DAEMON_OBSERVER_JOB_GPUS_H

#include "agent/daemon/observer/followed.h"
#include "collect/process_facts.h"

/* For jm_gpus_follow(). What it finds waits for jm_job_gpus_settle(). */
void jm_job_gpus_take(void *observer, const struct jm_gpu_sample *sample);

/* Takes the part's allotment from the facts, if they name one. */
void jm_job_gpus_allot(struct jm_followed *part, const struct jm_process_facts *facts);

/* Adds what has waited to the part, unless it is `counted_elsewhere`. A `run` that began during a
 * sample is known only by then. */
void jm_job_gpus_settle(struct jm_followed *part, bool counted_elsewhere);

/* Leaves out those of the part's GPU series that are unsound, or past its user's limits. */
void jm_job_gpus_admit(struct jm_followed *part);

void jm_job_gpus_free(struct jm_followed *part);

#endif
