/* The `run` process itself: the job's parent, which stands in for it towards whoever started it. */
#ifndef JM_AGENT_SUPERVISOR_H
#define JM_AGENT_SUPERVISOR_H

#include "agent/plan.h"

/* Runs the job and prints its report. Returns its exit code, or dies of the signal that it died of.
 */
int jm_supervise(struct jm_plan *plan);

#endif
