#include "formats/trace_number.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "base/varint.h"

/* A double starts with an unsigned number whose two low bits choose one of these scales. Its other
 * bits are the distance from the base, in those units, with the sign lowest. */
static const double scales[] = {1, 1e3, 1e9};

enum {
    SCALE_COUNT = 3,
    TAG_BITS = 2,
    TAG_MASK = 3,
    NO_VALUE = 7,
};

unsigned char *jm_trace_put_unsigned(unsigned char *at, uint64_t number)
{
    return at + jm_varint_put(at, number);
}

uint64_t jm_trace_get_unsigned(struct jm_trace_cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        unsigned char byte = *cursor->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->bad = true;
    return 0;
}

/* Cuts rather than rounds: a multiply and add may be fused on one machine and not on another. */
static int64_t in_units(double number, double scale)
{
    double units = number * scale;
    return fabs(units) < 0x1p53 ? (int64_t)units : 0;
}

unsigned char *jm_trace_put_double(unsigned char *at, double number, double base)
{
    if (isnan(number))
        return jm_trace_put_unsigned(at, NO_VALUE);
    for (unsigned tag = 0; tag < SCALE_COUNT && (number != 0 || !signbit(number)); tag++) {
        double scaled = number * scales[tag];
        int64_t units = in_units(scaled + (number < 0 ? -0.5 : 0.5), 1);
        if ((double)units / scales[tag] != number)
            continue;
        int64_t step = units - in_units(base, scales[tag]);
        uint64_t folded = step < 0 ? 2 * (uint64_t)-step - 1 : 2 * (uint64_t)step;
        return jm_trace_put_unsigned(at, folded << TAG_BITS | tag);
    }
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = htole64(bits);
    *at++ = JM_TRACE_RAW;
    return mempcpy(at, &bits, sizeof bits);
}

double jm_trace_get_double(struct jm_trace_cursor *cursor, double base)
{
    uint64_t word = jm_trace_get_unsigned(cursor);
    if ((word & TAG_MASK) < SCALE_COUNT) {
        double scale = scales[word & TAG_MASK];
        uint64_t folded = word >> TAG_BITS;
        int64_t step = folded & 1 ? -(int64_t)(folded / 2) - 1 : (int64_t)(folded / 2);
        return (double)(in_units(base, scale) + step) / scale;
    }
    double number = NAN;
    if (word == JM_TRACE_RAW && (size_t)(cursor->end - cursor->at) >= sizeof word) {
        memcpy(&word, cursor->at, sizeof word);
        cursor->at += sizeof word;
        word = le64toh(word);
        memcpy(&number, &word, sizeof number);
    } else if (word != NO_VALUE) {
        cursor->bad = true;
    }
    return number;
}
