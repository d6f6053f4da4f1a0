/* The goodput ledger: gives every instant of a training job to exactly one bucket. docs/ledger.md
 * has its rules. No I/O and no clock; one thread at a time. */
#ifndef JM_ANALYSIS_LEDGER_H
#define JM_ANALYSIS_LEDGER_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "segment/event.h"

#define JM_BADPUT_BUCKETS(X)                                  \
    X(ACCELERATOR_INITIALIZATION, accelerator_initialization) \
    X(TRAINING_PREP, training_prep)                           \
    X(PROGRAM_STARTUP, program_startup)                       \
    X(DATA_LOADING_SYNC, data_loading_sync)                   \
    X(CHECKPOINT_SAVE, checkpoint_save)                       \
    X(CHECKPOINT_RESTORE, checkpoint_restore)                 \
    X(WASTED_PROGRESS, wasted_progress)                       \
    X(INFRASTRUCTURE_RECOVERY, infrastructure_recovery)       \
    X(CUSTOM, custom)                                         \
    X(OTHER, other)

enum jm_badput {
#define X(upper, lower) JM_BADPUT_##upper,
    JM_BADPUT_BUCKETS(X)
#undef X
    JM_BADPUT_COUNT
};

/* An attempt as `jobmeter run` saw it. Its instants replace the log's conventions. */
struct jm_observed_attempt {
    double start_time;
    double end_time; /* NAN while it runs. */
    bool completed;  /* It exited with 0. Any other end is a death, whatever the script logged. */
    /* If `was_queued`, how long before its start it entered a queue, and got its nodes. */
    bool was_queued;
    double since_submit_seconds, since_grant_seconds;
};

/* NAN is "not given". */
struct jm_ledger_query {
    double now; /* Where a last attempt with no end stops; else at its last entry. */
    double from;
    double to;
    double window_seconds; /* In place of `from`: this long before `to`, or before the job's end. */
    double ideal_step_seconds;
};

#define JM_WHOLE_JOB ((struct jm_ledger_query){NAN, NAN, NAN, NAN, NAN})

struct jm_custom_badput {
    const char *name; /* Upper-cased. */
    double seconds;
};

struct jm_goodput_attempt {
    double start_time;
    double end_time;
    bool ended_cleanly;
    bool has_steps;
    uint64_t first_step;
    uint64_t last_step;
    uint64_t redone_steps; /* Its steps that were done again later. */
};

/* Its arrays belong to the ledger, and last until the next call on it. NAN is unknown. */
struct jm_goodput {
    double start_time; /* Of the latest run, clipped to the query. */
    double end_time;
    double elapsed_seconds; /* Productive time and the buckets sum to it. */
    double productive_seconds;
    double badput_seconds[JM_BADPUT_COUNT];
    const struct jm_custom_badput *custom; /* The custom bucket by name, the costliest first. */
    size_t custom_count;
    uint64_t disruptions;
    uint64_t max_productive_step;

    /* Parts of infrastructure recovery. */
    double not_submitted_seconds; /* These two are NAN unless a scheduler told of a restart. */
    double queued_seconds;
    double slice_down_seconds;
    double scale_up_seconds;
    double reinitialization_seconds;
    double stepping_slice_efficiency;
    double available_slice_efficiency;
    double async_loading_seconds; /* In no bucket. */
    uint64_t checkpoint_saves;

    /* These describe the whole run, whatever the window. */
    double ideal_step_seconds;
    double step_time_deviation_seconds;
    bool running; /* It has no end, and the query gave `now`. */
    bool has_steps;
    bool steps_unknown;       /* See JM_EVENT_STEPS_UNKNOWN. Such steps redo nothing. */
    bool starts_mid_training; /* The first attempt resumed work that this ledger has not seen. */
    uint64_t step;            /* The latest. */
    uint64_t total_steps;     /* 0 if unknown. */
    double eta_seconds;
    size_t earlier_runs; /* Under the same name, and left out. */
    const struct jm_goodput_attempt *attempts;
    size_t attempt_count;
};

struct jm_ledger;

/* NULL without memory. */
struct jm_ledger *jm_ledger_create(void);
void jm_ledger_destroy(struct jm_ledger *ledger);

/* Events may come in any order and more than once. One whose time is not a sane number is
 * ignored. Returns 0 or -ENOMEM, after which the ledger answers no more. */
int jm_ledger_add(struct jm_ledger *ledger, const struct jm_event *event);
struct jm_event_sink jm_ledger_sink(struct jm_ledger *ledger);

/* Replaces what was observed before. The attempts are sorted by their start. */
int jm_ledger_observe(struct jm_ledger *ledger, const struct jm_observed_attempt *attempts,
                      size_t count);

/* Its cost follows the events added since the last call, not the history. Fails with -ENODATA if
 * there is no event to account for. */
int jm_ledger_summarize(struct jm_ledger *ledger, struct jm_ledger_query query,
                        struct jm_goodput *out, struct jm_error *err);

/* Visits the time of each kept, closed step from `first_step` on, by rising number; so a step that
 * was done again has its last time. Call it after a summary: once an event is added, it visits
 * nothing until the next. */
void jm_ledger_each_step(const struct jm_ledger *ledger, uint64_t first_step,
                         void (*visit)(void *context, uint64_t step, double seconds),
                         void *context);

/* What the end of one attempt cost. */
struct jm_ledger_break {
    bool restarted;
    bool saved; /* With no restart: the attempt has a checkpoint. */
    /* Work that was done again; with no restart, all since that checkpoint or the start. */
    double redone_seconds;
    double down_seconds;    /* Until the next attempt began. */
    double startup_seconds; /* From then to its first step. */
};

/* Of the attempt that was going at `time`; false if that is none of the latest run. Call it after a
 * summary. */
bool jm_ledger_break_at(const struct jm_ledger *ledger, double time, struct jm_ledger_break *out);

/* Over all steps but the first of each attempt. */
struct jm_input_waits {
    double seconds, stepping_seconds;
    uint64_t steps;
    double start_time, end_time;
};

/* Call it after a summary. */
struct jm_input_waits jm_ledger_input_waits(const struct jm_ledger *ledger);

#endif
