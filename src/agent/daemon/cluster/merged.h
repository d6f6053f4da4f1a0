/* The root's side of the sums: each job of the tree's totals is one part in the views, from its
 * first increase until its members' parts have ended and the archive has it. */
#ifndef JM_AGENT_DAEMON_CLUSTER_MERGED_H
#define JM_AGENT_DAEMON_CLUSTER_MERGED_H

#include "agent/daemon/daemon.h"

struct jm_merged_jobs;

/* Follows the tree from now on. NULL without memory. */
struct jm_merged_jobs *jm_merged_jobs_create(struct jm_daemon *daemon);
void jm_merged_jobs_destroy(struct jm_merged_jobs *jobs);

/* A summary of this part has been stored. */
void jm_merged_jobs_hear(struct jm_merged_jobs *jobs, const char *job_id, const char *part,
                         bool has_ended);
void jm_merged_jobs_tick(struct jm_merged_jobs *jobs);
size_t jm_merged_jobs_count(const struct jm_merged_jobs *jobs);

#endif
