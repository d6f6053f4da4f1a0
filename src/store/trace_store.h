/* A job's traces in the archive. Any call may block. */
#ifndef JM_STORE_TRACE_STORE_H
#define JM_STORE_TRACE_STORE_H

#include <stddef.h>

#include "base/error.h"
#include "metrics/trace_capture.h"

/* All of a job's traces together stay below this. */
#define JM_TRACE_JOB_BYTES ((size_t)32000000)

struct jm_trace_writer;

/* Continues the part's trace, or starts it; the job's folder must exist. `node_count` is how many
 * nodes the launch is expected to have, or 0. `job_bytes` is JM_TRACE_JOB_BYTES outside tests. */
int jm_trace_writer_open(const char *state_dir, const char *job_id, const char *part,
                         int node_count, size_t job_bytes, struct jm_trace_writer **out,
                         struct jm_error *err);

/* For counters that start again with each writer: they go on from their totals in the file. */
void jm_trace_writer_mend_falls(struct jm_trace_writer *writer);

/* Adds the captures that jm_trace_capture() made. After a failure, such as a full disk, the writer
 * can be used again, and has lost no total or extreme. */
int jm_trace_writer_append(struct jm_trace_writer *writer, const void *batch, size_t size,
                           struct jm_error *err);

/* Writes what is pending, so that the trace ends with the last capture. Accepts NULL. */
int jm_trace_writer_close(struct jm_trace_writer *writer, struct jm_error *err);

/* Calls `damage` for each of the job's traces that is torn or damaged. */
void jm_trace_check(const char *state_dir, const char *job_id,
                    void (*damage)(void *context, const char *path, const char *why),
                    void *context);

#endif
