/* Numbers as text that reads back exactly, whatever the locale, at a fraction of printf's cost. */
#ifndef JM_FORMATS_DECIMAL_H
#define JM_FORMATS_DECIMAL_H

#include <stdint.h>

#define JM_DECIMAL_MAX 32

/* Each writes at most JM_DECIMAL_MAX bytes, with no NUL, and returns their end. */
char *jm_put_unsigned(char *to, uint64_t value);
/* A decimal; or, far from 1, C's hexadecimal form; or inf, -inf or nan. strtod reads them all. */
char *jm_put_double(char *to, double value);

/* Each reads a number from the start of [at, end), and returns its end, or NULL if there is none.
 */
const char *jm_scan_unsigned(const char *at, const char *end, uint64_t *out);
const char *jm_scan_double(const char *at, const char *end, double *out);

#endif
