/* What a Slurm job's cgroup does not say, learnt from the processes in it. */
#ifndef JM_COLLECT_SLURM_PROCESSES_H
#define JM_COLLECT_SLURM_PROCESSES_H

#include "collect/gpu/ownership.h"
#include "collect/process_facts.h"

/* Gives the facts of the job's oldest own process, if it has one, with the start of the oldest of
 * all. The scheduler's id is slurmstepd's where that can be seen, which no user can forge. `owner`
 * is JM_UNKNOWN_USER if the cgroup's path does not say. */
void jm_slurm_processes_read(const char *proc, const char *folder, uid_t owner,
                             struct jm_process_facts *out);

/* Adds every process below the folder. It reads the cgroup's files alone, and so cannot hang. */
void jm_slurm_processes_list(const char *folder, struct jm_pid_list *pids);

#endif
