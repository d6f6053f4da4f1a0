/* Where a job's events lie in the archive, for the client and the store alike.
 *
 *   jobs/JOB/PART.events                          copied there by a part's recorder
 *   jobs/JOB/own.SPACE-PID-START.UNIQUE.events    written by a process outside `run`
 *   jobs/JOB/NAME.name, names/NAME/JOB            both empty: the job logged this job_name */
#ifndef JM_SEGMENT_EVENT_FILES_H
#define JM_SEGMENT_EVENT_FILES_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "job/process.h"

#define JM_EVENTS_SUFFIX ".events"
#define JM_NAME_SUFFIX ".name"
#define JM_NAMES_FOLDER "names"

/* A job id or job_name as the archive spells it. 0 or -ENOMEM. */
int jm_archive_spelling(const char *text, char out[NAME_MAX + 1]);

/* Makes the job's folder, and the state folder if need be. `job` is spelt. */
int jm_event_folder_make(const char *state_dir, const char *job, char path[PATH_MAX],
                         struct jm_error *err);

/* Notes that the job logged this job_name. Both are spelt. */
int jm_job_name_mark(const char *state_dir, const char *job, const char *name,
                     struct jm_error *err);

/* Makes an empty file, unless there is one. */
int jm_touch(const char *folder, const char *name, const char *suffix, struct jm_error *err);

/* A new name for a log of this process's own; and the writer of such a log, from its name. */
void jm_own_log_name(char name[NAME_MAX + 1]);
bool jm_own_log_writer(const char *name, struct jm_process_id *out);

#endif
