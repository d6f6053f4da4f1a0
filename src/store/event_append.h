/* Adds entries to a job's event logs for a daemon. Any call may block. */
#ifndef JM_STORE_EVENT_APPEND_H
#define JM_STORE_EVENT_APPEND_H

#include <limits.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* The name, without its suffix, of the log for what `sender` posts to the daemon of `node`.
 * `sender` is -1 if it is no local user. */
void jm_posted_log_name(const char *node, uid_t sender, char name[NAME_MAX + 1]);

struct jm_event_lines {
    const char *state_dir;
    const char *job_id;
    const char *log;  /* Its name without the suffix. The caller is its one writer. */
    const char *text; /* Whole lines. */
    size_t size;
};

/* Makes the job's folder, and notes the lines' job names. */
int jm_event_prepare(const struct jm_event_lines *lines, struct jm_error *err);

/* Appends all of the lines or none, and notes their job names. After 0 they are on disk. */
int jm_event_append(const struct jm_event_lines *lines, struct jm_error *err);

/* 0, or -EPERM if the lines would enter the ledger of another user's job, by its id or by a
 * job_name. */
int jm_event_check_sender(const struct jm_event_lines *lines, uid_t sender);

#endif
