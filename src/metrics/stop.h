/* Why a part of a job ended, as far as anyone told. Times are Unix seconds, and here 0 is a value
 * that is not known, so that all zeroes is nothing to tell. */
#ifndef JM_METRICS_STOP_H
#define JM_METRICS_STOP_H

#include <stdbool.h>
#include <stdint.h>

#include "job/place.h"

/* Where parts disagree, the later in this list wins. */
enum jm_stop_reason {
    JM_STOP_NONE,
    JM_STOP_CANCELLED, /* By a person. It is no finding, and no rank is blamed. */
    JM_STOP_REQUEUED,  /* Put back in the queue, for a reason that was not given. */
    JM_STOP_TIME_LIMIT,
    JM_STOP_PREEMPTED,
    JM_STOP_EVICTED,       /* Its node was drained, or ran short. It counts as a preemption. */
    JM_STOP_OUT_OF_MEMORY, /* On this part's node. */
    JM_STOP_NODE_FAILED,   /* Some node of the job did. */
    JM_STOP_NODE_LOST,     /* This part's own node. */
};

/* What a scheduler said. */
struct jm_stop {
    enum jm_stop_reason reason;
    double time;
    char by[16];      /* "Slurm", "Kubernetes". */
    char detail[160]; /* Its own words, for people. */
    /* Known beforehand, whatever the reason. */
    double limit_seconds, deadline_time;
};

/* The first signal that asked a `run` to end. */
struct jm_stop_request {
    int32_t signal;
    double time;
    char sender[16]; /* The process's name; empty for a terminal, or if it had gone. */
};

/* The rank that died first, of those that one `run` saw below a launcher. Ranks that are started
 * again, as torchrun does, may have another. */
struct jm_casualty {
    int32_t pid;
    char name[16];
    struct jm_place place;
    double time;
    int32_t signal, exit_code; /* Both are 0 if it is not known how. */
    int32_t watched;           /* The ranks of its launcher whose end would have been seen. */
    bool apart;                /* When it was gone, other ranks had not even been signalled. */
    int32_t followers;         /* Those that failed after it. */
    /* Of the first of them. */
    double next_time;
    int32_t next_signal;
    double restart_time; /* When ranks were started again. */
};

#endif
