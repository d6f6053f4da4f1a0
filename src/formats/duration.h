/* DURATION on the command line. */
#ifndef JM_FORMATS_DURATION_H
#define JM_FORMATS_DURATION_H

#include "base/error.h"

/* Reads one or more numbers, each with a unit, the largest first: 90s, 1.5h, 1h30m. The units are
 * w, d, h, m, s and ms. Only 0 needs none. Returns 0 or -EINVAL. */
int jm_duration_parse(const char *text, double *seconds, struct jm_error *err);

#endif
