/* A node's GPUs as a daemon shows them: the latest sample, and what has added up over all. No I/O.
 * Times are Unix seconds. */
#ifndef JM_COLLECT_GPU_BOARD_H
#define JM_COLLECT_GPU_BOARD_H

#include "collect/gpu/sample.h"
#include "metrics/series.h"

#define JM_SERIES_GPU "jobmeter_gpu_"
#define JM_GPU_EVENTS_MAX 256

/* What is remembered of one GPU. */
struct jm_gpu_past {
    char uuid[JM_GPU_TEXT_SIZE];
    double energy_joules; /* Its power added up, for one that counts no energy itself. */
    double idle_seconds;  /* Since it last worked, or had no process that computes. */
    double uncorrected_time;
    int last_xid; /* 0 if it has had none. */
};

struct jm_gpu_event {
    char uuid[JM_GPU_TEXT_SIZE];
    int index, code;
    double time;
};

/* All zeroes is empty. */
struct jm_gpu_board {
    double memory_seconds; /* How long a fault counts as recent; the caller's to set. */
    struct jm_gpu_past *pasts;
    size_t past_count;
    struct jm_gpu_event *events; /* The latest Xids, the oldest first. */
    size_t event_count;
    struct jm_series_set counted;
};

void jm_gpu_board_free(struct jm_gpu_board *board);

/* 0 or -ENOMEM. */
int jm_gpu_board_take(struct jm_gpu_board *board, const struct jm_gpu_sample *sample);

/* NULL for a GPU that it has not been given. */
struct jm_gpu_past *jm_gpu_board_past(const struct jm_gpu_board *board, const char *uuid);

/* What is known of a process on a GPU; either text may be NULL. */
struct jm_gpu_tenant {
    const char *name, *job_id;
};
typedef struct jm_gpu_tenant jm_gpu_namer(void *context, int32_t pid);

/* These merge its series: the few that tell of trouble, and all the others. `sample` is the last
 * that it took, or NULL if that is too old to show. */
int jm_gpu_board_add_health(const struct jm_gpu_board *board, const struct jm_gpu_sample *sample,
                            double now, struct jm_series_set *into);
int jm_gpu_board_add(const struct jm_gpu_board *board, const struct jm_gpu_sample *sample,
                     double now, jm_gpu_namer *name_of, void *context, struct jm_series_set *into);

#endif
