#include "tree/wire.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/varint.h"

#define RECORD_VERSION 1

void jm_wire_put_count(struct jm_buffer *out, uint64_t count)
{
    jm_varint_add(out, count);
}

void jm_wire_put_number(struct jm_buffer *out, double number)
{
    if (!signbit(number) && number <= 0x1p53 && number == (double)(uint64_t)number) {
        jm_wire_put_count(out, (uint64_t)number << 1);
        return;
    }
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    jm_wire_put_count(out, 1);
    jm_wire_put_count(out, bits);
}

void jm_wire_put_span(struct jm_buffer *out, struct jm_span span)
{
    jm_wire_put_count(out, span.size);
    if (span.size > 0)
        jm_buffer_append(out, span.data, span.size);
}

void jm_wire_put_text(struct jm_buffer *out, const char *text)
{
    jm_wire_put_span(out, (struct jm_span){text, strlen(text) + 1});
}

uint64_t jm_wire_count(struct jm_wire *wire)
{
    uint64_t count = 0;
    for (unsigned shift = 0; shift < 64 && jm_wire_has_more(wire); shift += 7) {
        unsigned char byte = (unsigned char)*wire->at++;
        count |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return count;
    }
    wire->failed = true;
    return 0;
}

double jm_wire_number(struct jm_wire *wire)
{
    uint64_t count = jm_wire_count(wire);
    if (count != 1)
        return (double)(count >> 1);
    uint64_t bits = jm_wire_count(wire);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

struct jm_span jm_wire_span(struct jm_wire *wire)
{
    uint64_t size = jm_wire_count(wire);
    wire->failed |= size > (uint64_t)(wire->end - wire->at);
    if (wire->failed)
        return (struct jm_span){"", 0};
    wire->at += size;
    return (struct jm_span){wire->at - size, size};
}

const char *jm_wire_text(struct jm_wire *wire, size_t max_length)
{
    struct jm_span span = jm_wire_span(wire);
    wire->failed |= span.size == 0 || span.size - 1 > max_length ||
                    strnlen(span.data, span.size) != span.size - 1;
    return wire->failed ? "" : span.data;
}

struct jm_span jm_wire_rest(struct jm_wire *wire)
{
    struct jm_span rest = {wire->at, wire->failed ? 0 : (size_t)(wire->end - wire->at)};
    wire->at = wire->end;
    return rest;
}

void jm_tree_record_start(struct jm_buffer *record, char kind)
{
    jm_wire_put_count(record, RECORD_VERSION);
    jm_buffer_add_char(record, kind);
}

int jm_tree_record_kind(struct jm_wire *wire)
{
    uint64_t version = jm_wire_count(wire), kind = jm_wire_count(wire);
    if (wire->failed || version == 0 || kind >= 0x80)
        return -EBADMSG;
    return version > RECORD_VERSION ? -ENOTSUP : (int)kind;
}

int jm_tree_record_write(struct jm_tree_log log, struct jm_buffer *record)
{
    int rc = record->failed ? -ENOMEM : log.write(log.context, record->data, record->size);
    jm_buffer_free(record);
    return rc;
}
