/* What one `jobmeter run` was asked to do. */
#ifndef JM_AGENT_PLAN_H
#define JM_AGENT_PLAN_H

#include <limits.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/error.h"
#include "metrics/profile.h"

struct jm_plan {
    char *const *command;
    /* The identity, parameters and gaps that are known before the job starts. */
    struct jm_profile known;
    struct jm_steady_clock clock;
    struct jm_process_id supervisor;
    char state_dir[PATH_MAX];   /* Empty if there is none. */
    char runtime_dir[PATH_MAX]; /* Empty if there is none. */
    char mpi_wrapper[PATH_MAX]; /* Empty if it is off. */
    char io_wrapper[PATH_MAX];  /* Likewise. */
    const char *report_path;    /* Or NULL. */
    const char *steps_from;     /* Or NULL. */
    const char *step_pattern;   /* Or NULL. */
    double hang_after_seconds;  /* 0 leaves it to the job's rhythm. */
    bool watches_hangs;         /* --hang-after or --on-hang was given. */
    bool kills_hung;
    bool quiet;
    struct jm_error warning; /* Something found wrong already, or empty. */
};

/* Of the runs that make a launch, one prints the report and any warning. */
bool jm_plan_speaks(const struct jm_plan *plan);

/* Whether --report names one of the supervisor's own descriptors, as /dev/stdout does. */
bool jm_plan_reports_to_stream(const struct jm_plan *plan);

/* Fills an empty profile with what describes the job. 0 or -ENOMEM. */
int jm_plan_describe(const struct jm_plan *plan, struct jm_profile *profile);

#endif
