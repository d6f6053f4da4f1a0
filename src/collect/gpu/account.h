/* What one job held and used of the GPUs of one node, as series that start with JM_SERIES_JOB_GPU.
 */
#ifndef JM_COLLECT_GPU_ACCOUNT_H
#define JM_COLLECT_GPU_ACCOUNT_H

#include "collect/gpu/allotment.h"
#include "collect/gpu/ownership.h"
#include "metrics/series.h"

struct jm_gpu_account;

/* `env` is the job's, like environ; it may be NULL. 0 or -ENOMEM. */
int jm_gpu_account_create(const char *host, char *const *env, struct jm_gpu_account **out);
void jm_gpu_account_destroy(struct jm_gpu_account *account);

/* Copies an allotment, in place of the environment's. 0 or -ENOMEM. */
int jm_gpu_account_allot(struct jm_gpu_account *account, const struct jm_gpu_allotment *allotment);

/* Adds the sample's stretch of time to `into`, which may hold an earlier account's totals. `pids`
 * are the job's processes now. 0 or -ENOMEM. */
int jm_gpu_account_add(struct jm_gpu_account *account, const struct jm_gpu_sample *sample,
                       struct jm_pid_list pids, struct jm_series_set *into);

/* What it last added was thrown away, so the next sample does not carry on from that. */
void jm_gpu_account_break(struct jm_gpu_account *account);

#endif
