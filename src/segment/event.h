/* One entry of a training job's event log, whatever it was read from. */
#ifndef JM_SEGMENT_EVENT_H
#define JM_SEGMENT_EVENT_H

#include <stdbool.h>
#include <stdint.h>

/* The first seven have the values of jobmeter_phase. */
enum jm_phase {
    JM_PHASE_JOB,
    JM_PHASE_ACCELERATOR_INIT,
    JM_PHASE_TRAINING_PREP,
    JM_PHASE_DATA_LOADING,
    JM_PHASE_CHECKPOINT_SAVE,
    JM_PHASE_CHECKPOINT_RESTORE,
    JM_PHASE_CUSTOM,
    JM_PHASE_ELASTIC_WAIT,
    JM_PHASE_ELASTIC_REINIT,
    /* The life of a process that trains, which the client logs by itself. It stands in for
     * JM_PHASE_JOB in a script that does not log that. */
    JM_PHASE_PROCESS,
};

enum jm_event_kind {
    JM_EVENT_BEGIN,
    JM_EVENT_END,
    JM_EVENT_STEP, /* Step `step` starts. */
    /* A whole checkpoint operation, as Orbax logs one: `phase`, `step`, `seconds`, and the
     * directory in `label`. A NAN `time` means that of the entry before. */
    JM_EVENT_OPERATION,
    JM_EVENT_SLICES,
    JM_EVENT_TOTAL_STEPS, /* The job plans `step` steps in all. */
    /* The step numbers of this process may not continue those before: it resumed from a checkpoint
     * whose step could not be found. */
    JM_EVENT_STEPS_UNKNOWN,
};

/* Whether a data load holds up the training loop. */
enum jm_blocking {
    JM_BLOCKING_UNSAID, /* The ledger judges by its timing. */
    JM_BLOCKING_YES,
    JM_BLOCKING_NO,
};

/* Its texts belong to whoever passes it, and last only for the call. */
struct jm_event {
    enum jm_event_kind kind;
    enum jm_phase phase;
    enum jm_blocking blocking;
    bool failed; /* On the end of a job or process: it ended in an error, so it is no job end. */
    double time; /* Unix seconds. */
    uint64_t step;
    double seconds;
    const char *label;    /* NULL if there is none. */
    const char *job_name; /* Google's name for the job; NULL if there is none. */
    struct {
        double active, available, total;
    } slices;
};

/* A negative return stops whatever is calling it. */
struct jm_event_sink {
    int (*take)(void *context, const struct jm_event *event);
    void *context;
};

#endif
