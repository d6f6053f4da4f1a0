/* Whole numbers as in protobuf: seven bits a byte, the lowest first. */
#ifndef JM_BASE_VARINT_H
#define JM_BASE_VARINT_H

#include <stdint.h>

#include "base/buffer.h"

#define JM_VARINT_BYTES_MAX 10

/* Returns its size. */
static inline size_t jm_varint_put(void *to, uint64_t number)
{
    unsigned char *bytes = to;
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (unsigned char)(number | 0x80);
    bytes[size++] = (unsigned char)number;
    return size;
}

static inline size_t jm_varint_size(uint64_t number)
{
    return jm_varint_put((char[JM_VARINT_BYTES_MAX]){0}, number);
}

static inline void jm_varint_add(struct jm_buffer *out, uint64_t number)
{
    char bytes[JM_VARINT_BYTES_MAX];
    jm_buffer_append(out, bytes, jm_varint_put(bytes, number));
}

/* After a protobuf field's tag, of one byte. */
static inline void jm_varint_add_field(struct jm_buffer *out, unsigned tag, uint64_t number)
{
    char bytes[1 + JM_VARINT_BYTES_MAX] = {(char)tag};
    jm_buffer_append(out, bytes, 1 + jm_varint_put(bytes + 1, number));
}

#endif
