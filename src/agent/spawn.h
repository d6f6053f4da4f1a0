/* Starting the job as if jobmeter were not there, and ending as the job did. */
#ifndef JM_AGENT_SPAWN_H
#define JM_AGENT_SPAWN_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* What jobmeter was started with and has to change for itself. */
struct jm_inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

/* Blocks every signal, and makes sure that children can be waited for. */
struct jm_inheritance jm_take_over_signals(void);

struct jm_spawned {
    pid_t pid;
    int failure_fd;
};

int jm_spawn(char *const *command, const struct jm_inheritance *inheritance,
             struct jm_spawned *out);

/* Replaces this process with the job, for when it cannot be supervised. */
_Noreturn void jm_become(char *const *command, const struct jm_inheritance *inheritance);

/* Once it has ended: whether the command could not be started, which it has said. */
bool jm_spawn_failed(struct jm_spawned *job);

/* Lets one signal have its default effect on this process. */
void jm_suffer_signal(int signal);

#endif
