/* Numbers and switches as people write them in flags and settings. Each returns 0 or -EINVAL. */
#ifndef JM_FORMATS_QUANTITY_H
#define JM_FORMATS_QUANTITY_H

#include <stdbool.h>

#include "base/error.h"

/* A whole number: 5000, 5_000 or 5e3. */
int jm_count_parse(const char *text, double *count, struct jm_error *err);

/* A number with a unit or none: 512, 64MB, 1.5 GiB, 10g. */
int jm_size_parse(const char *text, double *bytes, struct jm_error *err);

/* Plain seconds, or what jm_duration_parse() reads. */
int jm_seconds_parse(const char *text, double *seconds, struct jm_error *err);

/* true, yes, on or 1, and their opposites, in any case. */
int jm_switch_parse(const char *text, bool *on, struct jm_error *err);

#endif
