/* One part's dealings with the archive, all on a worker, so that a hung file system stops nothing.
 */
#ifndef JM_AGENT_ARCHIVER_H
#define JM_AGENT_ARCHIVER_H

#include <stdbool.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "metrics/profile.h"

/* How long a job's end waits for one step of the archive. */
#define JM_ARCHIVE_PATIENCE_NS (5 * JM_NS_PER_SECOND)

struct jm_archiver;

/* An empty `state_dir` is no archive: everything fails without a message. Copies its arguments. */
int jm_archiver_create(const char *state_dir, const struct jm_identity *identity, const char *part,
                       struct jm_archiver **out);

/* False if the worker is stuck, and so was left as it is. Accepts NULL. */
bool jm_archiver_destroy(struct jm_archiver *archiver);

/* The id under which the job is stored: the identity's, unless an older job took a launcher's id.
 */
const char *jm_archiver_job_id(struct jm_archiver *archiver);

const char *jm_archiver_part(const struct jm_archiver *archiver);

/* Fills an empty profile with what is stored of this part. -ENOENT if nothing is. */
int jm_archiver_load(struct jm_archiver *archiver, struct jm_profile *out);

/* Starts writing, and takes both buffers' contents, unless the last write is still going. With
 * `last`, waits for that one and for this, and closes the trace. Also copies the events in
 * `spool_dir`, unless that is empty. Returns whether it started. */
bool jm_archiver_save(struct jm_archiver *archiver, struct jm_buffer *profile,
                      struct jm_buffer *trace, const char *spool_dir, bool last);

/* Runs a task that reads the archive, and waits for it. After a false, the task may still be
 * running, so its context must never be freed or used again. */
bool jm_archiver_call(struct jm_archiver *archiver, void (*task)(void *context), void *context,
                      int64_t patience_ns);

/* What went wrong with the latest save, or NULL. */
const char *jm_archiver_trouble(const struct jm_archiver *archiver);

#endif
