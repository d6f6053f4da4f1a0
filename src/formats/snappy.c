#include "formats/snappy.h"

#include <errno.h>
#include <snappy-c.h>
#include <string.h>

#include "formats/library.h"
#include "formats/tfrecord.h"

#define FUNCTIONS(X)                \
    X(snappy_compress)              \
    X(snappy_max_compressed_length) \
    X(snappy_uncompress)            \
    X(snappy_uncompressed_length)
JM_LIBRARY(snappy, JM_LIBRARY_SNAPPY, FUNCTIONS)

/* No block starts like this: its first element would be a copy, with nothing to copy from. */
static const char STREAM_START[10] = "\xff\x06\0\0sNaPpY";

enum {
    CHUNK_HEAD_BYTES = 4,
    CHECKSUM_BYTES = 4,
    CHUNK_COMPRESSED = 0,
    CHUNK_PLAIN = 1,
    CHUNK_FIRST_SKIPPABLE = 0x80,
};

int jm_snappy_compress(const void *bytes, size_t size, struct jm_buffer *out, struct jm_error *err)
{
    int rc = load_snappy(err);
    if (rc < 0)
        return rc;
    size_t length = snappy.snappy_max_compressed_length(size);
    char *to = jm_buffer_reserve(out, length);
    if (!to || snappy.snappy_compress(bytes, size, to, &length) != SNAPPY_OK)
        return jm_fail(err, -ENOMEM, "no memory to compress %zu bytes", size);
    jm_buffer_commit(out, length);
    return 0;
}

/* These return a bare code, and keep `out` at `limit` bytes or fewer. */

static int add_block(const char *block, size_t size, size_t limit, struct jm_buffer *out)
{
    size_t length;
    if (snappy.snappy_uncompressed_length(block, size, &length) != SNAPPY_OK)
        return -EBADMSG;
    if (length > limit - out->size)
        return -E2BIG;
    char *to = jm_buffer_reserve(out, length);
    if (!to)
        return -ENOMEM;
    if (snappy.snappy_uncompress(block, size, to, &length) != SNAPPY_OK)
        return -EBADMSG;
    jm_buffer_commit(out, length);
    return 0;
}

static int add_plain(const char *bytes, size_t size, size_t limit, struct jm_buffer *out)
{
    if (size > limit - out->size)
        return -E2BIG;
    jm_buffer_append(out, bytes, size);
    return jm_buffer_status(out);
}

static int add_chunk(unsigned type, const char *data, size_t size, size_t limit,
                     struct jm_buffer *out)
{
    if (type >= CHUNK_FIRST_SKIPPABLE)
        return 0;
    if (type > CHUNK_PLAIN || size < CHECKSUM_BYTES)
        return -EBADMSG;
    size_t start = out->size;
    int rc = (type == CHUNK_COMPRESSED ? add_block : add_plain)(data + CHECKSUM_BYTES,
                                                                size - CHECKSUM_BYTES, limit, out);
    if (rc < 0)
        return rc;
    uint32_t checksum = jm_masked_crc32c(jm_buffer_text(out) + start, out->size - start);
    return checksum == jm_little_endian(data, CHECKSUM_BYTES) ? 0 : -EBADMSG;
}

/* Leaves `*at` on the chunk that fails. */
static int add_stream(const char *stream, size_t size, size_t limit, struct jm_buffer *out,
                      size_t *at)
{
    while (*at < size) {
        const char *chunk = stream + *at;
        if (size - *at < CHUNK_HEAD_BYTES)
            return -EBADMSG;
        size_t length = jm_little_endian(chunk + 1, CHUNK_HEAD_BYTES - 1);
        if (length > size - *at - CHUNK_HEAD_BYTES)
            return -EBADMSG;
        int rc = add_chunk((unsigned char)*chunk, chunk + CHUNK_HEAD_BYTES, length, limit, out);
        if (rc < 0)
            return rc;
        *at += CHUNK_HEAD_BYTES + length;
    }
    return 0;
}

int jm_snappy_expand(const void *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
                     struct jm_error *err)
{
    int rc = load_snappy(err);
    if (rc < 0)
        return rc;
    size_t at = 0, limit = max_bytes > SIZE_MAX - out->size ? SIZE_MAX : out->size + max_bytes;
    bool framed = size == 0 || (size >= sizeof STREAM_START &&
                                memcmp(bytes, STREAM_START, sizeof STREAM_START) == 0);
    rc = framed ? add_stream(bytes, size, limit, out, &at) : add_block(bytes, size, limit, out);
    if (rc == -EBADMSG)
        return jm_fail(err, rc, "the snappy data is damaged or cut short, from byte %zu", at);
    if (rc == -E2BIG)
        return jm_fail(err, rc, "the snappy data holds more than %zu bytes", max_bytes);
    return rc < 0 ? jm_fail(err, rc, "no memory for the snappy data") : 0;
}
