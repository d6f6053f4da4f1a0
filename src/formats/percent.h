/* Any text as printable ASCII, with %XX for the other bytes. */
#ifndef JM_FORMATS_PERCENT_H
#define JM_FORMATS_PERCENT_H

#include <stdbool.h>
#include <stddef.h>

/* Writes up to 3 * length bytes, with no NUL, and returns their end. Also escapes '@', which starts
 * a record, and a final space, which an editor might trim. */
char *jm_percent_encode(char *to, const char *text, size_t length);

/* Writes a string into `size` bytes. False if it does not fit, holds a NUL or has a bad escape. */
bool jm_percent_decode(char *to, size_t size, const char *text, size_t length);

#endif
