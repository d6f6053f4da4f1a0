/* The table of jobs in SQLite, which follows the archive and can be rebuilt from it. Any call may
 * block, and one thread at a time makes them. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_INDEX_H
#define JM_AGENT_DAEMON_CATALOGUE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "store/archive.h"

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

/* Does no I/O. The folders' names must outlast it. 0 or a negative errno. */
int jm_job_index_create(const char *state_dir, const char *node_dir, struct jm_job_index **out);
void jm_job_index_destroy(struct jm_job_index *index);

/* Takes in the news. What others wrote to the archive is found at once while that is quick to look
 * through, and else by an errand within about a minute. */
int jm_job_index_update(struct jm_job_index *index, const struct jm_job_news *news,
                        struct jm_error *err);

/* A look through the archive, which any thread may make. Free its entries. */
struct jm_archive_scan {
    struct jm_archive_entry *entries;
    size_t count;
    int code;
    struct jm_error error;
    int64_t cost_ns;
};
void jm_archive_scan_make(const char *state_dir, struct jm_archive_scan *out);
int jm_job_index_take_scan(struct jm_job_index *index, const struct jm_archive_scan *scan,
                           struct jm_error *err);

/* A transaction. Its end commits unless `code` is negative, and returns 0 or the failure. */
int jm_job_index_begin(struct jm_job_index *index, struct jm_error *err);
int jm_job_index_end(struct jm_job_index *index, int code, struct jm_error *err);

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
