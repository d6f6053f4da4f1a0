#ifndef JM_ANALYSIS_CAUSES_HANG_H
#define JM_ANALYSIS_CAUSES_HANG_H

#include "analysis/job.h"

/* Whether the launch hung with all its ranks alive, and then failed. Its failure is then only a
 * waiting rank's timeout, or somebody's kill. */
bool jm_launch_died_hanging(const struct jm_job *job, const struct jm_job_launch *launch);

#endif
