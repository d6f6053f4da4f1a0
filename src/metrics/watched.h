/* A job as a watcher of Kubernetes saw it from outside. Times are Unix seconds, and 0 is a time
 * that has not come. */
#ifndef JM_METRICS_WATCHED_H
#define JM_METRICS_WATCHED_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#include "metrics/stop.h"

/* Its part's name starts so, which sorts it before every part of a `run`. */
#define JM_WATCHED_LAUNCH "0000000000000000"

/* A longer name is cut. */
#define JM_POD_NAME_SIZE 96

enum jm_watched_state {
    JM_WATCHED_NOT,
    JM_WATCHED_PENDING,
    JM_WATCHED_RUNNING,
    JM_WATCHED_RESTARTING,
    JM_WATCHED_SUSPENDED,
    JM_WATCHED_COMPLETED,
    JM_WATCHED_FAILED,
    JM_WATCHED_DELETED, /* Before it had ended. */
};

/* By state; ends with NULL. */
extern const char *const jm_watched_states[];

/* One attempt: the wait for its pods, and their run until something cut it short. */
struct jm_stay {
    int32_t number;     /* From 1. */
    double submit_time; /* The job's creation, or the end of the attempt before. */
    double start_time;  /* Its first pod ran. */
    double whole_time;  /* All of them did. */
    double end_time;
    bool cut_short;
    int32_t exit_code;                 /* Of the pod that failed first, or 0. */
    char failed_pod[JM_POD_NAME_SIZE]; /* That pod, if nothing stopped it from outside. */
    struct jm_stop stop;
    char *host;  /* That pod's node, or NULL. */
    char *hosts; /* With commas between them, or NULL. */
};

struct jm_watched {
    enum jm_watched_state state;
    char kind[64];
    char uid[48];
    double creation_time, end_time;
    double time;                /* Of the figures below. */
    double ready_seconds;       /* With all pods ready. NAN if it had ended before it was seen. */
    double accelerated_seconds; /* With all its GPUs in use. NAN if none was measured. */
    double first_ready_time;
    bool ready;
    int32_t pods;                   /* That it needs; 0 if unknown. */
    double earlier_pending_seconds; /* Of attempts that are no longer listed. */
    struct jm_stay *stays;
    size_t stay_count;
};

#define JM_NOT_WATCHED ((struct jm_watched){.ready_seconds = NAN, .accelerated_seconds = NAN})

void jm_watched_free(struct jm_watched *job);
/* `to` must own nothing. 0 or -ENOMEM; free it in any case. */
int jm_watched_copy(struct jm_watched *to, const struct jm_watched *from);

static inline bool jm_watched_has_ended(const struct jm_watched *job)
{
    return job->state >= JM_WATCHED_COMPLETED;
}

/* When the attempt had its pods. For one that never had all, its first; while it waits, `now`. */
double jm_stay_grant_time(const struct jm_stay *stay, double now);

/* Each as of the job's `time`, and NAN if unknown. */
double jm_watched_seconds(const struct jm_watched *job);
double jm_watched_pending_seconds(const struct jm_watched *job);
double jm_watched_share(const struct jm_watched *job, double seconds);
/* Attempts that were cut short. */
double jm_watched_interruptions(const struct jm_watched *job);

#endif
