/* The bytes at the start of every segment, in the machine's own byte order. */
#ifndef JM_SEGMENT_HEADER_H
#define JM_SEGMENT_HEADER_H

#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"
#include "job/place.h"
#include "job/process.h"

#define JM_SEGMENT_MAGIC "jmetseg\n"
#define JM_SEGMENT_VERSION 1
#define JM_SEGMENT_HEADER_MAX 4096

/* The lock rests on a descriptor, which the job may close. */
#define JM_SEGMENT_FRAIL_LOCK 1U

/* The first four members and the checksum's rule hold for every version, so that a reader can tell
 * a newer segment from a damaged one. */
struct jm_segment_header {
    char magic[8];
    uint64_t checksum; /* Of all that follows it, up to `size`. */
    uint32_t version;
    uint32_t size; /* With the job's text and padding: the offset of the body. */
    uint32_t kind;
    uint32_t flags;
    uint64_t body_size;
    int64_t created_ns;
    struct jm_process_id process;
    struct jm_place place;
    uint32_t job_size; /* The text follows the struct. */
};

_Static_assert(sizeof(struct jm_segment_header) == 88, "the header is a stored format");

#define JM_SEGMENT_JOB_MAX (JM_SEGMENT_HEADER_MAX - sizeof(struct jm_segment_header))

static inline uint64_t jm_segment_checksum(const struct jm_segment_header *header)
{
    size_t start = offsetof(struct jm_segment_header, version);
    return jm_hash((const char *)header + start, header->size - start, 0);
}

#endif
