/* When a part last made progress, and what its ranks did while it made none. docs/hangs.md says
 * what counts. Times are Unix seconds on the part's own clock; all zeroes is nothing known. */
#ifndef JM_METRICS_PROGRESS_H
#define JM_METRICS_PROGRESS_H

#include "job/place.h"
#include "segment/calls_reader.h"

/* A shorter pause is not recorded. */
#define JM_STALL_MIN_SECONDS 1.5

enum jm_doing {
    JM_DOING_SLEEP,
    JM_DOING_LOCK, /* Asleep on a futex, as a rank in a Gloo collective is. */
    JM_DOING_COMPUTE,
    JM_DOING_MPI,
    JM_DOING_STORAGE,
    JM_DOING_STOPPED,
    JM_DOING_EXITED,
    JM_DOING_COUNT
};

struct jm_stance {
    struct jm_place place;
    enum jm_doing doing;
    int32_t pid; /* Of the process that shows it; 0 if it has exited. */
    char name[16];
    char last_call[JM_CALL_NAME_SIZE];
    double calls; /* Of that function. */
};

struct jm_pulse {
    double time;
    double progress_time; /* The last step, MPI call, change of a metric or bulk I/O. */
    double work_time;     /* The last use of a CPU or GPU, or I/O of any size. */
    double beats;         /* Samples that saw one of the first three. */
    double longest_gap_seconds;
    bool is_paced; /* The job tells of its own progress, with steps or metrics. */
    bool gpu_is_busy;
    bool has_busy_threads;     /* Beside the one that is inside MPI, in some rank. */
    bool is_paused;            /* Its runs are stopped too, as by Ctrl-Z. */
    bool is_partial;           /* It may only wait for work that is out of sight. */
    bool ended_job;            /* `run --on-hang kill` acted on it. */
    struct jm_stance *stances; /* Of the innermost launcher's ranks; none unless it is stalled. */
    size_t stance_count;
};

struct jm_progress {
    struct jm_pulse latest;
    struct jm_pulse worst;     /* The last moment of its worst stall so far. */
    double hang_after_seconds; /* The user's limit, or 0. */
};

/* These replace `to`, and return 0 or -ENOMEM. */
int jm_pulse_copy(struct jm_pulse *to, const struct jm_pulse *from);
int jm_progress_copy(struct jm_progress *to, const struct jm_progress *from);

void jm_progress_free(struct jm_progress *progress);

#endif
