/* Reaping one of the job's processes, with all that it used. */
#ifndef JM_AGENT_REAPER_H
#define JM_AGENT_REAPER_H

#include <sys/types.h>

#include "metrics/profile.h"

/* `pid` is a child that has ended. Adds to the run's reaped usage, and returns the wait status. */
int jm_reap(pid_t pid, struct jm_run *run);

#endif
