/* The table of jobs in SQLite, which follows the archive and can be rebuilt from it. Any call may
 * block, and one thread at a time makes them. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_INDEX_H
#define JM_AGENT_DAEMON_CATALOGUE_INDEX_H

#include <json.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Zeroes match every job. */
struct jm_job_filter {
    const char *command; /* A part of it. */
    const char *user;
    const char *state; /* Or "finished", for any but running. */
    double from, to;   /* It ran at some time between these. */
    const char *after; /* An earlier page's `next`. */
    size_t limit;
};

#define JM_PAGE_JOBS_MAX 1000

/* A job that the daemon has in memory, or has saved since the last update. */
struct jm_known_job {
    char *id;
    bool saved;
    bool running;
    double start_time;
};

struct jm_job_news {
    struct jm_known_job *jobs;
    size_t count;
    bool rescan; /* Look at every job, however lately that was done. */
};

struct jm_job_index;

/* Does no I/O. `state_dir` must outlast it. 0 or a negative errno. */
int jm_job_index_create(const char *state_dir, const char *node_dir, struct jm_job_index **out);
void jm_job_index_destroy(struct jm_job_index *index);

/* Takes in the news. What others wrote to the archive is found at once while that is quick to look
 * through, and within about a minute when it is not. */
int jm_job_index_update(struct jm_job_index *index, const struct jm_job_news *news,
                        struct jm_error *err);

/* {"jobs": [job, ...], "next": "..."}, newest first, and without `next` on the last page. -EINVAL
 * for an `after` that no page gave. */
int jm_job_index_list(struct jm_job_index *index, const struct jm_job_filter *filter,
                      struct json_object **out, struct jm_error *err);

/* Visits the jobs that are not running, the longest silent first. A negative return stops it. */
struct jm_aged_job {
    const char *id;
    double last_time;
    double bytes;
    double archive_bytes; /* Of all jobs. */
};
int jm_job_index_each_oldest(struct jm_job_index *index,
                             int (*visit)(void *context, const struct jm_aged_job *job),
                             void *context, struct jm_error *err);

#endif
