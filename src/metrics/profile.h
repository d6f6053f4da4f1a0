/* A profile holds the totals of one part of a job: one launch, on one node. A job is the merge of
 * its parts. Times are Unix seconds, and NAN is a value that is not known. */
#ifndef JM_METRICS_PROFILE_H
#define JM_METRICS_PROFILE_H

#include <stdbool.h>
#include <stddef.h>

#include "job/identity.h"
#include "job/place.h"
#include "job/process.h"
#include "job/usage.h"
#include "metrics/crowding.h"
#include "metrics/progress.h"
#include "metrics/series.h"
#include "metrics/stop.h"
#include "metrics/tally.h"
#include "metrics/watched.h"

#define JM_SERIES_RSS "jobmeter_rss_bytes"
#define JM_SERIES_RSS_HELP "Resident memory"

/* A part that has not beaten for this long is missing. */
#define JM_SILENCE_SECONDS 30.0

/* The status of a run that is known to have ended, but not how. It counts as completed. */
#define JM_STATUS_UNKNOWN (-1)
/* As timeout(1) exits. */
#define JM_STATUS_HUNG 124

enum jm_run_end {
    JM_RUN_GOING,
    JM_RUN_EXITED,    /* `status` is the exit code. */
    JM_RUN_SIGNALLED, /* `status` is the signal. */
    JM_RUN_LOST,      /* `run` itself was killed, so the command's end was not seen. */
};

/* One `jobmeter run`, and the processes below it. */
struct jm_run {
    struct jm_process_id supervisor; /* The `run` process. It adopts the job's orphans. */
    struct jm_place place;
    bool nested; /* It lies below another run of this part, whose usage includes it. */
    double start_time;
    double end_time; /* NAN while it is going. */
    enum jm_run_end end;
    int status;
    bool hung; /* `run --on-hang kill` ended it, and exited with JM_STATUS_HUNG. */
    struct jm_stop_request asked;
    /* Exact, from wait4: the processes that the supervisor has reaped, with all that they had. */
    struct jm_usage reaped;
    double reaped_peak_rss_bytes; /* The largest single process among them. */
    struct jm_usage usage;        /* Reaped and living; set by the process tracker. */
};

/* Wall seconds, as the kernel saw a group of processes. They sum to at most `alive`; the rest was
 * spent asleep. */
struct jm_activity {
    double alive;   /* At least one of them existed. */
    double running; /* On a CPU, inside MPI too. */
    double waiting; /* Runnable, but waiting for a CPU. NAN if the kernel does not say. */
    double blocked; /* Waiting for storage. NAN if that cannot be seen. */
};

/* The processes that held one place. JM_LAUNCHER_NONE has those that are no rank: the whole of a
 * serial job, or the script and launcher around the ranks of a parallel one. */
struct jm_rank {
    struct jm_place place;
    int32_t pid; /* Of its topmost process. */
    double start_time;
    double end_time; /* When it was last known to be alive. */
    struct jm_usage usage;
    double peak_rss_bytes;
    struct jm_activity activity;
    /* The part of `activity` from times when no rank of a launcher further in was alive on this
     * node: a script's work before and after its mpirun. */
    struct jm_activity alone;
};

enum jm_io_method {
    JM_IO_UNSEEN,
    JM_IO_STATES,           /* Process states were sampled. */
    JM_IO_DELAY_ACCOUNTING, /* The kernel counted. */
};

/* Something that could not be measured. All three are for people. */
struct jm_gap {
    char *what;    /* "energy", "MPI calls". One gap is kept for each. */
    char *why;     /* A clause with no capital or full stop: "no permission to read RAPL". */
    char *command; /* One that would see it, ready to paste; or NULL. */
};

/* Starts the names of those of a profile's node series that are the job's own: of its GPUs. */
#define JM_SERIES_JOB_GPU "jobmeter_job_gpu_"

/* The gap whose presence means that idle time may really be I/O. */
#define JM_GAP_NETWORK_IO "network I/O time"

struct jm_param {
    char *name;
    char *value;
};

/* The strings and arrays are allocated, and any string may be NULL in a damaged file. */
struct jm_profile {
    struct jm_identity identity; /* `place`, `shared` and `inherited` are not stored. */
    bool pushes_only; /* Holds `jobmeter push` from outside any run, and is no attempt. */
    bool imported; /* Another tool measured it: it has no ranks, and MPI calls of the mean one. */
    bool covered;  /* Set on reading: a tree's merged total holds its series too. */
    char *command; /* Quoted for a shell, with secrets masked. */
    char *user;
    char *run_dir;
    char *mpi_library;
    struct jm_param *params;
    size_t param_count;

    /* Set where the command starts ranks that may lie out of sight, as srun does. */
    char *inside_command; /* The same, with `jobmeter run` inside the launcher. */
    int expected_size;    /* The ranks that it asks for; 0 if unknown. */

    /* By the scheduler's clock: when the job entered its queue, and when it got its nodes. */
    double submit_time, grant_time;
    double start_time;
    double beat_time; /* When the totals below were taken. */
    /* What the wall clock had gained on these times by then, if it was set or the machine slept. */
    double clock_step_seconds;
    double usable_cpus;      /* How many the job may run on here, granted or not. */
    double threads_per_core; /* 2 where the allotment counts both threads of each core; else 0. */
    double node_memory_bytes;

    struct jm_run *runs;
    size_t run_count;
    struct jm_stop stop;
    struct jm_watched watched;      /* A part that has this has nothing else but its heartbeat. */
    struct jm_casualty *casualties; /* By time. */
    size_t casualty_count;

    /* From the process tracker. */
    struct jm_usage usage; /* All of the part's processes, each once. */
    double peak_rss_bytes; /* Of all together. */
    double rss_bytes;      /* Of all together, at the last sample. */
    struct jm_rank *ranks;
    size_t rank_count;
    enum jm_io_method io_method;

    struct jm_crowding crowding;
    struct jm_neighbour *neighbours; /* The few that used most of each resource. */
    size_t neighbour_count;
    struct jm_progress progress;

    struct jm_tally tally;
    /* Node and cgroup series. Counters hold their increase since the part began. */
    struct jm_series_set node;

    struct jm_gap *gaps;
    size_t gap_count;
};

/* An empty profile, with every measurement unknown. Freeing leaves it so again. */
void jm_profile_init(struct jm_profile *profile);
void jm_profile_free(struct jm_profile *profile);

/* Each finds its item or adds one with nothing known, which may move the others. NULL without
 * memory. */
struct jm_run *jm_profile_run(struct jm_profile *profile, struct jm_process_id supervisor);
struct jm_rank *jm_profile_rank(struct jm_profile *profile, struct jm_place place);

/* For a run that has ended. Whatever exit code it gave in answer, it did not end by itself. */
void jm_run_set_hung(struct jm_run *run);

/* For a part with no `jobmeter run`: gives it one run from its start, which is going, or has ended
 * at its beat in a way that nobody saw. 0 or -ENOMEM. */
int jm_profile_set_bare_run(struct jm_profile *profile, bool going);

/* These copy their texts, and return 0 or -ENOMEM. The first gap about `what` stays. */
int jm_profile_add_gap(struct jm_profile *profile, const char *what, const char *why,
                       const char *command);
int jm_profile_set_param(struct jm_profile *profile, const char *name, const char *value);

void jm_profile_remove_gap(struct jm_profile *profile, const char *what);

/* Merges its own series and those of its usage. 0 or -ENOMEM. */
int jm_profile_add_series(const struct jm_profile *profile, struct jm_series_set *into);
/* Adds the node's series that the above leaves out. */
int jm_profile_add_node_series(const struct jm_profile *profile, struct jm_series_set *into);
bool jm_is_job_gpu_series(const struct jm_series *series);

enum jm_part_state {
    JM_PART_RUNNING,
    JM_PART_ENDED,  /* Every run has its end. */
    JM_PART_SILENT, /* It stopped beating, or its runs are known to be gone. */
    JM_PART_DOOMED, /* It runs, but its launch has failed and is about to be killed. */
};

/* `is_gone` is jm_process_is_gone, or NULL to judge by the heartbeat alone. */
enum jm_part_state jm_profile_state(const struct jm_profile *profile, double now,
                                    bool (*is_gone)(struct jm_process_id));

#endif
