/* A made-up job in a made-up /proc, with a tracker that follows it. Time passes only when told to,
 * and reaping moves counters as the kernel does. */
#ifndef TESTS_SUPPORT_FAKE_JOB_H
#define TESTS_SUPPORT_FAKE_JOB_H

#include "collect/tracker.h"

#define FAKE_SUPERVISOR 100
#define FAKE_MAX_PID 200

struct fake_counts {
    long cpu_ticks;
    long faults;
    long written_bytes;
    long switches;
};

struct fake_process {
    char state; /* 0 if there is no such process. */
    int parent;
    const char *name;
    const char *env; /* Variables with spaces between them. NULL if it cannot be read. */
    const char *wchan;
    bool forked;
    bool secret; /* Its `io` cannot be read. */
    uint64_t start_ticks;
    long forks; /* Each takes a nanosecond of CPU time. */
    long rss_pages;
    long wait_ticks;
    long delay_ticks;
    struct fake_counts own, reaped;
};

struct fake_job {
    char *dir;
    bool lists_children;
    uint64_t ticks; /* Hundredths of a second since boot. */
    struct fake_process processes[FAKE_MAX_PID];
    struct jm_sighting sightings[8];
    size_t sighting_count;
    struct jm_tracker *tracker; /* Made by the first sample. */
    struct jm_profile profile;
    char programs[256]; /* "pid name rank;" for each call of the hook. */
};

/* A test whose state is a job with one run, and no command yet. */
#define fake_job_test(test) cmocka_unit_test_setup_teardown(test, fake_job_setup, fake_job_teardown)
int fake_job_setup(void **state);
int fake_job_teardown(void **state);

struct fake_process *fake_spawn(struct fake_job *job, int pid, int parent, const char *env);

/* Adds CPU time, and with it a fault and a context switch for each tick, and 1000 bytes written. */
void fake_work(struct fake_job *job, int pid, long ticks);

/* The parent reaps it, and the supervisor adopts its children. */
void fake_exit(struct fake_job *job, int pid);

/* It ends, and nobody inherits its counters. */
void fake_vanish(struct fake_job *job, int pid);

/* A segment names it, as a rank of MPI_COMM_WORLD, with its usage as of now if `final`. */
void fake_sight(struct fake_job *job, int pid, int rank, bool final);

void fake_end_run(struct fake_job *job);

/* Each lets `ticks` pass first. */
void fake_sample(struct fake_job *job, unsigned ticks);
void fake_probe(struct fake_job *job, unsigned ticks);

/* The next sample is a new tracker's. */
void fake_takeover(struct fake_job *job);

struct jm_process_id fake_id(const struct fake_job *job, int pid);

/* Fails the test if there is none. */
const struct jm_rank *fake_rank(const struct fake_job *job, int launcher, int rank);

#endif
