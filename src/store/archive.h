/* The job archive: STATE/jobs/JOB/PART.profile and PART.trace. Each file has one writer at a time,
 * and is appended to or replaced by rename, which is safe on NFS and Lustre. Any call may block.
 *
 * `part` is a file name that starts with its launch and a dot. */
#ifndef JM_STORE_ARCHIVE_H
#define JM_STORE_ARCHIVE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "metrics/profile.h"

#define JM_PROFILE_SUFFIX ".profile"
#define JM_TRACE_SUFFIX ".trace"

/* A larger profile is not saved, and only this much of a larger file is read. */
#define JM_PROFILE_MAX_BYTES ((size_t)256000000)

/* The job's folder, which need not exist. */
int jm_archive_job_dir(const char *state_dir, const char *job_id, char *path, size_t size);

/* Replaces a part's profile with bytes from jm_profile_encode(), and makes the folders if need be.
 */
int jm_archive_save(const char *state_dir, const char *job_id, const char *part, const void *bytes,
                    size_t size, struct jm_error *err);

/* The same for any file in a job's folder. */
int jm_archive_replace(const char *state_dir, const char *path, const void *bytes, size_t size,
                       struct jm_error *err);

/* Puts all of the archive's file system on disk, and says whether it could. */
bool jm_archive_sync(const char *state_dir);

/* Returns as jm_profile_decode() does, or -ENOENT. */
int jm_archive_load(const char *state_dir, const char *job_id, const char *part,
                    struct jm_profile *out, struct jm_error *err);

/* Whether the job has parts, and none of them is of this launch. */
bool jm_archive_is_another_job(const char *state_dir, const char *job_id, const char *launch);

struct jm_archive_visitor {
    /* The profile lasts only for the call. A negative return ends the reading. */
    int (*part)(void *context, const char *part, const struct jm_profile *profile);
    /* `path` could be read only in part, or not at all. May be NULL. */
    void (*damage)(void *context, const char *path, const char *why);
    void *context;
    /* Likewise, for those that need the cause: as from jm_profile_decode(), or from the system. */
    void (*failure)(void *context, const char *path, int code);
    /* The copy of a part that the caller counts in place of the archive's, or NULL. May be NULL. */
    const struct jm_profile *(*stand_in)(void *context, const char *part);
    /* Merged totals are visited as they are stored, though they overlap the covered parts. */
    bool keeps_merged_whole;
};

/* Visits a job's parts one at a time, sorted by name; only those of `launch` unless it is NULL.
 * A file from which nothing can be read is damage and no part. What a tree's merged totals hold
 * beyond the parts comes last, as one more. -ENOENT if there is no such job. */
int jm_archive_read(const char *state_dir, const char *job_id, const char *launch,
                    const struct jm_archive_visitor *visitor, struct jm_error *err);

struct jm_archive_entry {
    char *job_id; /* Where damage took a long id, the folder's name, which can be read too. */
    char *folder; /* Its name in STATE/jobs. */
    size_t profile_count; /* Files, readable or not. */
    double written_time;  /* When any of its files last changed. */
};

/* Every job, the most recently written first. A missing state folder has none. */
int jm_archive_list(const char *state_dir, struct jm_archive_entry **entries, size_t *count,
                    struct jm_error *err);
/* The same for one job, so `*count` is 0 or 1. */
int jm_archive_find(const char *state_dir, const char *job_id, struct jm_archive_entry **entries,
                    size_t *count);
void jm_archive_list_free(struct jm_archive_entry *entries, size_t count);

#endif
