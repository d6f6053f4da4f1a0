/* Removing jobs from the archive. Any call may block. */
#ifndef JM_STORE_ARCHIVE_PRUNE_H
#define JM_STORE_ARCHIVE_PRUNE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/archive.h"

struct jm_job_standing {
    double last_time; /* The last that it recorded; its files' where a profile does not say. */
    bool running;     /* Or may be, for all that can be read. */
    bool newer;       /* A newer jobmeter wrote some of it, so nothing else is certain. */
};

int jm_archive_standing(const char *state_dir, const struct jm_archive_entry *job, double now,
                        struct jm_job_standing *out, struct jm_error *err);

/* Both add the disk space that they free to `*bytes`; with `dry_run` that is all they do. Neither
 * follows a link or enters another file system. */

/* The job is gone for readers at once, even if some of its files then cannot be deleted. */
int jm_archive_remove(const char *state_dir, const struct jm_archive_entry *job, bool dry_run,
                      uint64_t *bytes, struct jm_error *err);

/* Deletes what earlier removals left when they failed or were interrupted. */
int jm_archive_sweep(const char *state_dir, bool dry_run, uint64_t *bytes, struct jm_error *err);

#endif
