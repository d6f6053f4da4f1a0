/* What squeue says of a job that is being ended. Slurm sends the same TERM whatever the reason. */
#ifndef JM_FORMATS_SQUEUE_H
#define JM_FORMATS_SQUEUE_H

#include "metrics/stop.h"

/* For `squeue -O`, with SLURM_TIME_FORMAT=%s. */
#define JM_SQUEUE_END_FIELDS "JobID:|,State:|,Reason:|,PreemptTime:|,RestartCnt:|"

struct jm_squeue_attempt {
    const char *job_id;
    long restart_count;
    double grant_time; /* NAN if unknown. */
};

/* JM_STOP_NONE if the job goes on, or `text` has no whole line about it. */
enum jm_stop_reason jm_squeue_stop_reason(const char *text, struct jm_squeue_attempt attempt);

#endif
