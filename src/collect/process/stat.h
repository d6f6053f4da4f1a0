/* The `stat` file of a process or task. */
#ifndef JM_COLLECT_PROCESS_STAT_H
#define JM_COLLECT_PROCESS_STAT_H

#include "collect/process/procfs.h"

struct jm_stat {
    char name[16];
    char state;
    bool forked; /* It has not started a program of its own. */
    int32_t parent_pid;
    uint32_t threads;
    uint32_t processor; /* The CPU that it last ran on. */
    uint64_t start_ticks;
    uint64_t program; /* Changes with each exec. */
    uint64_t rss_pages;
    uint64_t delay_ticks;
    struct jm_stat_counts {
        uint64_t user_ticks;
        uint64_t system_ticks;
        uint64_t minor_faults;
        uint64_t major_faults;
    } own, reaped;
};

/* Of the whole process if `tid` is 0. Errors are those of jm_procfs_read(), and -EBADMSG. */
int jm_stat_read(struct jm_procfs *fs, int32_t pid, int32_t tid, struct jm_proc_file *file,
                 struct jm_stat *out);

/* Whether a task in `state` waits for storage: state D, less the waits known to be for others. */
bool jm_state_is_blocked(struct jm_procfs *fs, int32_t pid, int32_t tid, char state);

#endif
