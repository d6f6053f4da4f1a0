/* The numbers inside a trace's frames. Doubles come back exactly. */
#ifndef JM_FORMATS_TRACE_NUMBER_H
#define JM_FORMATS_TRACE_NUMBER_H

#include <stdbool.h>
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

#endif
