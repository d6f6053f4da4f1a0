/* What belongs to a host rather than to a launch, and so counts once where launches share it. */
#ifndef JM_ANALYSIS_HOSTS_H
#define JM_ANALYSIS_HOSTS_H

#include "analysis/job.h"

/* A step of jm_job_settle(), once attempts are known: sets the job's node counters and its
 * capacities. Reorders the parts. 0 or -ENOMEM. */
int jm_job_settle_hosts(struct jm_job *job);

/* For sorting. A host without a name is first. */
int jm_compare_hosts(const char *a, const char *b);

#endif
