#include "formats/trace_frame.h"

#include <endian.h>
#include <string.h>

#include "base/hash.h"

/* No key holds a NUL, so none can pass for a frame. */
static const unsigned char marker[] = {0xf9, 'J', 'T', 0};

enum {
    VERSION_AT = 4,
    FLAGS_AT = 5,
    SIZE_AT = 6,
    HEAD_CHECK_AT = 10, /* Saves reading megabytes on the word of a damaged size. */
    CHECKSUM_AT = 11,
};

static uint32_t get_word(const unsigned char *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return le32toh(word);
}

static void put_word(unsigned char *at, uint32_t word)
{
    word = htole32(word);
    memcpy(at, &word, sizeof word);
}

enum jm_trace_found jm_trace_frame_parse(const void *bytes, size_t size,
                                         struct jm_trace_frame *frame)
{
    const unsigned char *head = bytes;
    *frame = (struct jm_trace_frame){0};
    if (memcmp(head, marker, size < sizeof marker ? size : sizeof marker) != 0)
        return JM_TRACE_BAD;
    if (size < JM_TRACE_HEAD_BYTES)
        return JM_TRACE_SHORT;
    uint64_t head_hash = jm_hash(head, HEAD_CHECK_AT, 0);
    *frame = (struct jm_trace_frame){
        .version = head[VERSION_AT],
        .flags = head[FLAGS_AT],
        .checksum = get_word(head + CHECKSUM_AT),
        .payload = head + JM_TRACE_HEAD_BYTES,
        .size = get_word(head + SIZE_AT),
    };
    if (head[HEAD_CHECK_AT] != (unsigned char)head_hash || frame->size > JM_TRACE_MAX_PAYLOAD_BYTES)
        return JM_TRACE_BAD;
    if (frame->size > size - JM_TRACE_HEAD_BYTES)
        return JM_TRACE_SHORT;
    uint32_t checksum = (uint32_t)jm_hash(frame->payload, frame->size, head_hash);
    return checksum == frame->checksum ? JM_TRACE_WHOLE : JM_TRACE_BAD;
}

size_t jm_trace_frame_skip(const void *bytes, size_t size)
{
    const char *next = memchr((const char *)bytes + 1, marker[0], size - 1);
    return next ? (size_t)(next - (const char *)bytes) : size;
}

size_t jm_trace_frame_begin(struct jm_buffer *out)
{
    static const char head[JM_TRACE_HEAD_BYTES];
    size_t start = out->size;
    jm_buffer_append(out, head, sizeof head);
    return start;
}

uint32_t jm_trace_frame_end(struct jm_buffer *out, size_t start, unsigned version, unsigned flags)
{
    if (jm_buffer_status(out) < 0)
        return 0;
    unsigned char *head = (unsigned char *)out->data + start;
    size_t size = out->size - start - JM_TRACE_HEAD_BYTES;
    memcpy(head, marker, sizeof marker);
    head[VERSION_AT] = (unsigned char)version;
    head[FLAGS_AT] = (unsigned char)flags;
    put_word(head + SIZE_AT, (uint32_t)size);
    uint64_t head_hash = jm_hash(head, HEAD_CHECK_AT, 0);
    uint32_t checksum = (uint32_t)jm_hash(head + JM_TRACE_HEAD_BYTES, size, head_hash);
    head[HEAD_CHECK_AT] = (unsigned char)head_hash;
    put_word(head + CHECKSUM_AT, checksum);
    return checksum;
}
