/* A job, merged from its parts: add them in any order, settle it once, and read it. Only a summary
 * of each part is kept. Times are Unix seconds, NAN is not known, and any string may be NULL. */
#ifndef JM_ANALYSIS_JOB_H
#define JM_ANALYSIS_JOB_H

#include "analysis/fate.h"
#include "analysis/gpu_stays.h"
#include "analysis/ranks.h"
#include "analysis/watched.h"
#include "base/map.h"

enum jm_job_depth {
    JM_JOB_OUTLINE, /* Leaves out series and MPI functions. */
    JM_JOB_TOTALS,  /* Keeps each rank, but not its MPI functions. */
    JM_JOB_RANKS,
};

struct jm_capacity {
    double cpus;
    double memory_bytes;
    double gpus;
};

struct jm_node_increase {
    const struct jm_series *series; /* In the job's set. */
    double amount;
};

struct jm_job_part {
    struct jm_job_launch *launch;
    const char *host;
    double start_time, end_time;
    bool silent;
    struct jm_outcome outcome;
    struct jm_part_end end;
    struct jm_part_ranks ranks;
    struct jm_progress progress;
    struct jm_usage usage;
    double peak_rss_bytes;
    struct jm_capacity allotted, machine;
    bool cpus_granted;       /* By a scheduler, and not just capped by a cgroup. */
    double threads_per_core; /* As in its profile. */
    struct jm_crowding crowding;
    struct jm_neighbour neighbours[JM_RESOURCE_COUNT]; /* The one that used most of each. */
    struct jm_node_increase *increases;
    size_t increase_count;
};

/* When a scheduler's job entered the queue, and when it got its nodes. All zeroes is unknown. */
struct jm_queue_stay {
    double submit_time, grant_time;
};

struct jm_job_launch {
    const char *id;
    /* Of the part that started first, or of any that has them. */
    const char *attempt_key, *command, *user, *run_dir, *mpi_library;
    const char *scheduler_id, *step, *partition, *cluster, *inside_command;
    int expected_size;
    int32_t starter;   /* The launcher around the `run` that has `inside_command`. */
    bool out_of_sight; /* A gap says that the work went on elsewhere. */
    bool imported;
    bool bare;      /* No part of it had a `jobmeter run`. */
    int node_count; /* Expected; 0 if unknown. */
    struct jm_queue_stay queue;
    double start_time, end_time;
    const struct jm_stay *stay;    /* Its attempt as a watcher saw it, or NULL. */
    struct jm_functions functions; /* Summed over the ranks. */

    /* Set by settling. */
    size_t attempt;            /* An index. */
    struct jm_job_part *parts; /* Sorted by host. */
    size_t part_count;
    struct jm_outcome outcome;
    struct jm_rank_sum ranks;
    size_t size;          /* 0 if unknown. */
    size_t measured;      /* How many of them were seen. */
    struct jm_split time; /* Of the mean rank. */
    double peak_rss_bytes;
};

struct jm_job_attempt {
    struct jm_queue_stay queue;
    double start_time, end_time;
    struct jm_outcome outcome;
    struct jm_fate fate;
    const struct jm_job_launch *lead; /* The first to fail, else the longest. */
    const struct jm_job_launch *widest;
};

/* A gap or a parameter, as the latest part to have it says. */
struct jm_job_note {
    const char *name, *text, *command;
    double time;
};

struct jm_job {
    enum jm_job_depth depth;
    struct jm_job_part *parts;
    size_t part_count;
    struct jm_job_launch **launches; /* By start, once settled. */
    size_t launch_count;
    struct jm_job_note *gaps, *params;
    size_t gap_count, param_count;
    struct jm_series_set series;
    struct jm_gpu_stays gpu_stays;
    struct jm_usage usage;
    double mpi_cpu_seconds;
    enum jm_io_method io_method; /* The roughest that any part used. */
    double first_push_time, last_push_time;
    bool is_being_pushed; /* A daemon still holds groups of it, however old. */
    struct jm_watched_record *records;
    size_t record_count;
    size_t measured_parts; /* The others only stand for a watcher's attempts. Set by settling. */
    bool has_joined_records;
    /* For those, and optional: set them before adding. */
    const char *id;
    double now;

    /* Set by settling. */
    struct jm_job_attempt *attempts; /* By start. */
    size_t attempt_count;
    double start_time, end_time;
    struct jm_outcome outcome;
    struct jm_split time;          /* Of the mean rank; sums to end_time - start_time. */
    struct jm_functions functions; /* Of the mean rank. */
    double peak_rss_bytes;
    struct jm_capacity allotted, machine; /* Of the latest attempt. */
    struct jm_rank_total *ranks;          /* By rank, each summed over the launches. */
    size_t rank_count;

    struct jm_map launch_index, text_index;
    char **texts;
    size_t text_count;
};

void jm_job_init(struct jm_job *job, enum jm_job_depth depth);
void jm_job_free(struct jm_job *job);

/* `part` is the name in the archive. Both return 0 or -ENOMEM. */
int jm_job_add(struct jm_job *job, const char *part, const struct jm_profile *profile,
               enum jm_part_state state);
int jm_job_settle(struct jm_job *job);

/* The gap whose name starts with `what`, or NULL. */
const struct jm_job_note *jm_job_gap(const struct jm_job *job, const char *what);

#endif
