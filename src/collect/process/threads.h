/* What the kernel keeps only for each thread: run-queue wait, context switches, I/O delay and the
 * list of children. The sums keep what threads that have ended were last seen to have. */
#ifndef JM_COLLECT_PROCESS_THREADS_H
#define JM_COLLECT_PROCESS_THREADS_H

#include "collect/process/procfs.h"

struct jm_thread {
    int32_t tid;
    bool moved;   /* It ran between the last two updates. */
    bool unswept; /* It has run since its context switches were read. */
    bool blocked; /* A probe last found it waiting for storage. */
    uint64_t run_ns;
    uint64_t wait_ns;
    uint64_t delay_ticks;
    uint64_t voluntary_switches;
    uint64_t involuntary_switches;
    struct jm_proc_file schedstat_file;
    struct jm_proc_file children_file;
    struct jm_proc_file stat_file;
};

struct jm_threads {
    struct jm_thread *items; /* By rising tid. */
    size_t count;
    size_t moved_count;
    int64_t other_ns; /* The process's CPU time that its living threads do not explain. */

    /* NAN until they have been read. */
    double wait_seconds;
    double main_wait_seconds;
    double delay_seconds;
    double voluntary_switches;
    double involuntary_switches;
    double peak_rss_bytes;
};

struct jm_threads_request {
    int32_t pid;
    uint32_t count; /* From the process's `stat`. */
    int64_t cpu_ns; /* From its clock, read just before; or -1. */
    bool sweep;     /* Take no short cut, and read the costly `status` files too. */
};

void jm_threads_init(struct jm_threads *threads);
void jm_threads_free(struct jm_threads *threads, struct jm_procfs *fs);

/* Appends to `children` those of every thread that may have a new one. Returns 0 or -ENOMEM. */
int jm_threads_update(struct jm_threads *threads, struct jm_procfs *fs,
                      struct jm_threads_request request, struct jm_pids *children);

#endif
