/* A name for a process that no other takes over, though pids are reused. */
#ifndef JM_JOB_PROCESS_H
#define JM_JOB_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

struct jm_process_id {
    uint64_t space;       /* Differs between machines, boots and pid namespaces. 0 if unknown. */
    uint64_t start_ticks; /* Field 22 of /proc/PID/stat. */
    int32_t pid;          /* As /proc numbers it, which in a container may not be getpid(). */
    int32_t parent_pid;
};

/* This process. Without /proc, only the pids are set. Allocates nothing. */
struct jm_process_id jm_process_self(void);

/* The process `pid` in this one's space. -ESRCH if there is none, or it is a zombie. */
int jm_process_find(int32_t pid, struct jm_process_id *out);

/* True only where this process can see that the other has ended; false for another machine's. */
bool jm_process_is_gone(struct jm_process_id id);

static inline bool jm_process_equal(struct jm_process_id a, struct jm_process_id b)
{
    return a.space == b.space && a.pid == b.pid && a.start_ticks == b.start_ticks;
}

#endif
