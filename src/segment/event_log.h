/* One writer's event log: spool files in a part's runtime folder, or a file in the archive. It
 * never fails its caller: what cannot be written is dropped. One thread at a time. */
#ifndef JM_SEGMENT_EVENT_LOG_H
#define JM_SEGMENT_EVENT_LOG_H

#include "segment/append_file.h"
#include "segment/event.h"

/* Set either `spool_dir`, or `state_dir` and `job`; the rest starts as zeroes. */
struct jm_event_log {
    struct jm_append_file file;
    char spool_dir[PATH_MAX];
    char state_dir[PATH_MAX];
    char job[NAME_MAX + 1]; /* As the archive spells it. */
    char series[40];        /* What the names of its spool files start with. */
    uint32_t spool_count;
    uint64_t marked_name; /* A hash of the job_name that was last noted. */
};

/* `job_name` is that of the entry, or NULL. Fails with -ENOENT if the spool's folder is gone. */
int jm_event_log_add(struct jm_event_log *log, const char *line, size_t size, const char *job_name);

/* Leaves the log whole and tidy. It may still be added to. */
void jm_event_log_close(struct jm_event_log *log);

/* Leaves the file to the parent of a fork, or to whoever removed it. The next entry starts one. */
void jm_event_log_forget(struct jm_event_log *log);

#endif
