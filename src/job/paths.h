/* Where jobmeter keeps things. */
#ifndef JM_JOB_PATHS_H
#define JM_JOB_PATHS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

/* `run` sets this for its job: the subfolder of the runtime folder that it reads segments from. */
#define JM_ENV_PART "JOBMETER_PART"

#define JM_JOBS_FOLDER "jobs"

/* Of a job's folder. Encrypted home folders allow only 143 bytes. */
#define JM_FOLDER_NAME_MAX 128

/* The state folder, as an absolute path: `flag` if not NULL, else JOBMETER_STATE_DIR, else
 * $XDG_STATE_HOME/jobmeter, else ~/.local/state/jobmeter. Does not touch it. */
int jm_state_dir(const char *flag, char *path, size_t size, struct jm_error *err);

/* The runtime folder: JOBMETER_RUNTIME_DIR, else /run/jobmeter if it exists, else the user's own in
 * /dev/shm. Does not touch it, and it may not exist. */
int jm_runtime_dir(char *path, size_t size);

/* parent/jobmeter-UID. */
int jm_user_dir(const char *parent, char *path, size_t size);
bool jm_is_user_dir(const char *path);

/* Opens the runtime folder at `path`. Refuses with -EPERM one that another user could tamper with.
 * Returns a descriptor or a negative errno. */
int jm_runtime_dir_open(const char *path, struct jm_error *err);

/* Makes a relative `path` absolute, without touching it. */
int jm_make_absolute(char *path, size_t size);

/* Appends a file name of at most `max_bytes` (24 or more) that stands for `text` and no other. It
 * never starts with a dot or a dash. Letters, digits and ._- stay as they are. */
void jm_add_file_name(struct jm_buffer *out, const char *text, size_t max_bytes);

#endif
