/* What /proc says of who started a process, and with what. Reading can hang with the process. */
#ifndef JM_COLLECT_PROCESS_FACTS_H
#define JM_COLLECT_PROCESS_FACTS_H

#include <stdint.h>
#include <sys/types.h>

#include "collect/gpu/allotment.h"
#include "job/identity.h"

#define JM_UNKNOWN_USER ((uid_t)-1)

/* Any text may be NULL. Those from the process's environment are its user's word. */
struct jm_process_facts {
    uid_t uid;
    uint64_t start_ticks;
    double start_time; /* Unix seconds, or NAN. */
    char *command;     /* Quoted for a shell, with secrets masked. */
    char *run_dir;
    struct jm_identity identity; /* Only what a scheduler's variables say. */
    struct jm_gpu_allotment gpus;
    int restarts;
};

void jm_process_facts_init(struct jm_process_facts *facts);
/* Leaves it as after init. */
void jm_process_facts_free(struct jm_process_facts *facts);

/* Sets the user and start alone, which never hangs. -ESRCH if there is no such process. */
int jm_process_facts_outline(const char *proc, int32_t pid, struct jm_process_facts *out);
int jm_process_facts_read(const char *proc, int32_t pid, struct jm_process_facts *out);

#endif
