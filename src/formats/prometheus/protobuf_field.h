/* Reads a protobuf message, one field at a time. */
#ifndef JM_FORMATS_PROMETHEUS_PROTOBUF_FIELD_H
#define JM_FORMATS_PROMETHEUS_PROTOBUF_FIELD_H

#include <endian.h>
#include <string.h>

#include "formats/prometheus/builder.h"

struct jm_pb_field {
    uint64_t tag;
    const char *start; /* Of its tag. */
    uint64_t whole;
    double real;
    struct jm_bytes bytes;
};

static inline bool jm_pb_take_bytes(struct jm_bytes *from, uint64_t size, struct jm_bytes *out)
{
    if (size > from->size)
        return false;
    *out = (struct jm_bytes){from->at, size};
    *from = (struct jm_bytes){from->at + size, from->size - size};
    return true;
}

static inline bool jm_pb_take_varint(struct jm_bytes *from, uint64_t *out)
{
    *out = 0;
    for (int shift = 0; shift < 64 && from->size; shift += 7) {
        unsigned char byte = (unsigned char)*from->at++;
        from->size--;
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static inline bool jm_pb_take_delimited(struct jm_bytes *from, struct jm_bytes *out)
{
    uint64_t size;
    return jm_pb_take_varint(from, &size) && jm_pb_take_bytes(from, size, out);
}

static inline bool jm_pb_take_value(struct jm_bytes *from, struct jm_pb_field *field)
{
    switch (field->tag & 7) {
    case 0:
        return jm_pb_take_varint(from, &field->whole);
    case 1:
        if (!jm_pb_take_bytes(from, sizeof field->whole, &field->bytes))
            return false;
        memcpy(&field->whole, field->bytes.at, sizeof field->whole);
        field->whole = le64toh(field->whole);
        memcpy(&field->real, &field->whole, sizeof field->real);
        return true;
    case 2:
        return jm_pb_take_delimited(from, &field->bytes);
    case 5:
        return jm_pb_take_bytes(from, sizeof(uint32_t), &field->bytes);
    default:
        return false;
    }
}

/* False at the message's end, and at damage, which is left in `message`. */
static inline bool jm_pb_next_field(struct jm_bytes *message, struct jm_pb_field *field)
{
    struct jm_bytes rest = *message;
    *field = (struct jm_pb_field){.start = rest.at, .bytes = {"", 0}};
    if (!jm_pb_take_varint(&rest, &field->tag) || field->tag < 8 || !jm_pb_take_value(&rest, field))
        return false;
    *message = rest;
    return true;
}

/* Of a varint or a double. */
static inline double jm_pb_number(const struct jm_pb_field *field)
{
    return field->tag & 7 ? field->real : (double)field->whole;
}

/* A histogram's native fields: the schema, the zero bucket, and for each sign the spans, then the
 * buckets as whole deltas or as floats. */
static inline bool jm_pb_is_native(uint64_t tag)
{
    return tag >> 3 >= 5 && tag >> 3 <= 14;
}

#endif
