/* The numbers inside a trace's frames. Doubles come back exactly. */
#ifndef JM_FORMATS_TRACE_NUMBER_H
#define JM_FORMATS_TRACE_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JM_TRACE_NUMBER_BYTES 10

/* Each writes at most JM_TRACE_NUMBER_BYTES and returns their end. A double takes fewer if it is a
 * short decimal near `base`. */
unsigned char *jm_trace_put_unsigned(unsigned char *at, uint64_t number);
unsigned char *jm_trace_put_double(unsigned char *at, double number, double base);

/* Reading past the end gives zeroes and sets `bad`. */
struct jm_trace_cursor {
    const unsigned char *at;
    const unsigned char *end;
    bool bad;
};

uint64_t jm_trace_get_unsigned(struct jm_trace_cursor *cursor);
double jm_trace_get_double(struct jm_trace_cursor *cursor, double base);

/* The first byte of a double whose eight bytes follow. */
#define JM_TRACE_RAW 3

/* Returns where they end, or NULL if that is past `end`. */
static inline const unsigned char *jm_trace_skip_doubles(const unsigned char *at,
                                                         const unsigned char *end, int count)
{
    for (; count > 0; count--) {
        if (end - at > 8 && *at == JM_TRACE_RAW)
            at += 8;
        else
            while (at < end && *at >= 0x80)
                at++;
        if (at++ == end)
            return NULL;
    }
    return at;
}

#endif
