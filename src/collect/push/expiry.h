/* The ends of groups and jobs, once they are logged. */
#ifndef JM_COLLECT_PUSH_EXPIRY_H
#define JM_COLLECT_PUSH_EXPIRY_H

#include "collect/push/state.h"

void jm_gw_group_delete(struct jm_gateway *gateway, struct jm_gw_group *group);
/* Deletes the groups last pushed before `time`: one job's, or with NULL all. */
void jm_gw_expire(struct jm_gateway *gateway, struct jm_gw_job *job, double time);
void jm_gw_job_forget(struct jm_gateway *gateway, struct jm_gw_job *job);

#endif
