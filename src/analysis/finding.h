/* A finding names a cause, a place, the seconds that it cost, the evidence and what to change. */
#ifndef JM_ANALYSIS_FINDING_H
#define JM_ANALYSIS_FINDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "formats/json.h"

/* Where two roots could explain one symptom equally well, the earlier does. */
#define JM_CAUSES(X)                              \
    X(OUT_OF_MEMORY, out_of_memory)               \
    X(GPU_FAULT, gpu_fault)                       \
    X(GPU_MEMORY_EXHAUSTED, gpu_memory_exhausted) \
    X(PREEMPTED, preempted)                       \
    X(TIME_LIMIT, time_limit)                     \
    X(NODE_LOST, node_lost)                       \
    X(RANK_FAILED, rank_failed)                   \
    X(HANG, hang)                                 \
    X(CHECKPOINT_INTERVAL, checkpoint_interval)   \
    X(MEMORY_PRESSURE, memory_pressure)           \
    X(CPU_THROTTLED, cpu_throttled)               \
    X(CPU_CONTENTION, cpu_contention)             \
    X(GPU_THROTTLED, gpu_throttled)               \
    X(GPU_CONTENTION, gpu_contention)             \
    X(DATA_LOADING, data_loading)                 \
    X(SMALL_IO, small_io)                         \
    X(IO_BOUND, io_bound)                         \
    X(STRAGGLER, straggler)                       \
    X(LOAD_IMBALANCE, load_imbalance)             \
    X(GPU_IDLE, gpu_idle)                         \
    X(CPU_UNDERUSED, cpu_underused)

enum jm_cause {
#define X(upper, lower) JM_CAUSE_##upper,
    JM_CAUSES(X)
#undef X
    JM_CAUSE_COUNT
};

enum jm_scope {
    JM_SCOPE_UNKNOWN,
    JM_SCOPE_RANK,
    JM_SCOPE_GPU,
    JM_SCOPE_HOST,
    JM_SCOPE_STAGE,
    JM_SCOPE_STORAGE,
    JM_SCOPE_JOB,
};

#define JM_FINDING_SERIES_MAX 4

/* Give only the places that the evidence supports: a new finding has none. */
struct jm_finding {
    enum jm_cause cause;
    enum jm_scope scope;
    double lost_seconds; /* The wall time that the job would have saved; NAN if unknown. */

    struct jm_buffer host;
    struct jm_buffer gpu; /* Its UUID. */
    int32_t gpu_index;    /* These three are -1 for none. */
    int32_t rank;
    int32_t pid; /* Of the process to blame. */
    struct jm_buffer process;

    struct jm_buffer title;                    /* A short line with no full stop and no cost. */
    struct jm_buffer evidence;                 /* Sentences, each figure beside its yardstick. */
    struct jm_buffer advice;                   /* Sentences. */
    double start_time, end_time;               /* When it held; NAN if unknown. */
    const char *series[JM_FINDING_SERIES_MAX]; /* Traced series that show it; static texts. */
    struct json_object *details; /* NULL, or an object whose members join the JSON; owned. */

    /* It ended the job's last attempt, or holds the job still now. It comes first, whatever its
     * cost. */
    bool decisive;
    /* Worth telling however little it cost, as a failure or a damaged GPU is. */
    bool grave;
    /* It has no price of its own, as a slow clock has none: it takes that of the symptom that it
     * explains, and without one is kept only if `lost_seconds` is costly. */
    bool priced_by_symptom;
    bool joined; /* Set by settling: its cost includes another finding's. */
    /* 1 << cause, for each that the evidence shows not to be its root. */
    uint32_t ruled_out;
};

/* What a rule could not check: "CPU contention", "the kernel keeps no scheduler statistics". */
struct jm_unchecked {
    struct jm_buffer what, why;
};

/* All zeroes is empty. Running out of memory is sticky: see jm_findings_status(). */
struct jm_findings {
    struct jm_finding **items;
    size_t count;
    struct jm_unchecked *unchecked;
    size_t unchecked_count;
    bool failed;
    struct jm_finding spare;
};

void jm_findings_free(struct jm_findings *findings);

/* 0 or -ENOMEM. */
int jm_findings_status(const struct jm_findings *findings);

/* Never NULL, and the finding stays at its address. */
struct jm_finding *jm_findings_add(struct jm_findings *findings, enum jm_cause cause,
                                   enum jm_scope scope, double lost_seconds);
/* Later ones move down. */
void jm_findings_remove(struct jm_findings *findings, size_t index);

/* Copies the texts; the first about `what` stays. */
void jm_findings_add_unchecked(struct jm_findings *findings, const char *what, const char *why);

/* Each copies its text; NULL leaves the place unknown. */
void jm_finding_set_host(struct jm_finding *finding, const char *host);
void jm_finding_set_gpu(struct jm_finding *finding, const char *uuid, int32_t index);
void jm_finding_set_process(struct jm_finding *finding, int32_t pid, const char *name);

/* `series` is a static text. Those past JM_FINDING_SERIES_MAX are left out. */
void jm_finding_add_series(struct jm_finding *finding, const char *series);

/* As in reports and labels: "load_imbalance". */
const char *jm_cause_key(enum jm_cause cause);

/* Each appends to an array. Check jm_json_status() afterwards. */
void jm_put_findings(struct json_object *array, const struct jm_findings *findings);
void jm_put_unchecked(struct json_object *array, const struct jm_findings *findings);

#endif
