/* Under `run`, a process's entries wait in its part's runtime folder for the recorder to copy them,
 * in a series of spool files whose names sort in the order of writing. Each is a header, in the
 * machine's byte order, and then lines up to the first NUL. */
#ifndef JM_SEGMENT_SPOOL_H
#define JM_SEGMENT_SPOOL_H

#include <stdint.h>

#include "job/process.h"

#define JM_SPOOL_SUFFIX ".spool"
/* One that the recorder is done with gains this, while it waits for a daemon. */
#define JM_SPOOL_KEPT_SUFFIX ".kept"
#define JM_SPOOL_MAGIC "jmspool\n"
#define JM_SPOOL_VERSION 1
#define JM_SPOOL_MAX_BYTES ((size_t)1 << 20)
/* A writer that had to drop an entry leaves an empty file of this name. */
#define JM_SPOOL_LOSS "events.lost"

/* The recorder's part of the header. Offsets count from the header's end. */
struct jm_spool_progress {
    uint64_t copied;
    /* If this is above `copied`, the bytes between were going to `archive_offset`. */
    uint64_t copying;
    uint64_t archive_offset;
};

struct jm_spool_header {
    char magic[8];
    uint32_t version;
    uint32_t sealed; /* The writer will add nothing. */
    struct jm_process_id writer;
    struct jm_spool_progress progress;
};

_Static_assert(sizeof(struct jm_spool_header) == 64, "the header is a stored format");

#endif
