/* Makes a trace file smaller, by streaming it into a draft that then takes its name. */
#ifndef JM_STORE_TRACE_COMPACT_H
#define JM_STORE_TRACE_COMPACT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A writer merges no more than this before it appends, whatever the period, since that much is lost
 * if it is killed. Compaction merges the rest. */
#define JM_TRACE_LONGEST_WAIT_MS INT64_C(4000)

#define JM_TRACE_DRAFT_SUFFIX ".trace-draft"

struct jm_trace_compaction {
    size_t share_bytes; /* The file ends up within three quarters of this. */
    bool is_own;        /* The caller is the file's writer. */
    bool is_last;       /* No more is expected, so it should end with a key frame. */
    /* Results. */
    int64_t period_ms;
    unsigned flags;
    size_t size;
};

/* The limit on the columns of a trace with this share. */
size_t jm_trace_column_bytes(size_t share_bytes);

/* On failure the file is as it was. -EBUSY if another process is at work on it. */
int jm_trace_compact(const char *path, struct jm_trace_compaction *compaction,
                     struct jm_error *err);

#endif
