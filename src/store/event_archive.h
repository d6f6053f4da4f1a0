/* The event logs and job names in the archive, as files. Any call may block. */
#ifndef JM_STORE_EVENT_ARCHIVE_H
#define JM_STORE_EVENT_ARCHIVE_H

#include <stdbool.h>

/* Starts the name of a log that a daemon keeps of posted entries: posted.UID.NODE.events. */
#define JM_POSTED_PREFIX "posted."

/* A log that cannot say whether its writer lives counts as live until it is quiet for this long:
 * longer than most steps and checkpoints, and than NFS keeps a write to itself. */
#define JM_LOG_QUIET_SECONDS 300.0

/* Whether `name` in `folder` is the log of a process outside `run` that still lives. On another
 * host, that is one which has logged no end, and has written lately. */
bool jm_own_log_is_live(int folder, const char *name, double now);

struct jm_event_survey {
    bool running;        /* Outside `run`. */
    bool posted;         /* One of the logs came through a daemon. */
    double written_time; /* By a process outside `run`, or for one by a daemon; else NAN. */
};

/* `job` is the name of the job's folder. */
struct jm_event_survey jm_event_survey(const char *state_dir, const char *job, double now);

/* Removes the job names of jobs that are gone. */
void jm_job_names_sweep(const char *state_dir);

#endif
