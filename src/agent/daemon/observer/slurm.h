/* Follows Slurm's jobs through their cgroups. What a `run` inside one measures is left to it. */
#ifndef JM_AGENT_DAEMON_OBSERVER_SLURM_H
#define JM_AGENT_DAEMON_OBSERVER_SLURM_H

#include "agent/daemon/observer/followed.h"

/* Sets `observer->slurm`. 0 or -ENOMEM. */
int jm_slurm_watch_open(struct jm_observer *observer);
void jm_slurm_watch_destroy(struct jm_slurm_watch *watch);

/* Finds new jobs and reads every job's cgroup. Call it before the runtime folders are listed: a
 * `run` that began before the reading is then known by the time that the reading counts. */
void jm_slurm_look(struct jm_slurm_watch *watch);

/* The usage of a `run`'s part has risen from `before`. */
void jm_slurm_note_run(const struct jm_followed *run, const struct jm_usage *before);

#endif
