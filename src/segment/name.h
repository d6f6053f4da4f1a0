/* The names of users' series: Prometheus's grammar, with optional labels. */
#ifndef JM_SEGMENT_NAME_H
#define JM_SEGMENT_NAME_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Room for the longest name, labels and NUL included. */
#define JM_SERIES_NAME_SIZE 4096
#define JM_SERIES_LABELS_MAX 64

/* Writes the one spelling of `name`: labels sorted, with no white space and no empty braces.
 * Fails with -EINVAL or -ENAMETOOLONG; the message is a clause that does not quote the name. */
int jm_series_name_canonical(const char *name, char *out, size_t size, struct jm_error *err);

/* `name` is canonical. */
bool jm_series_name_has_label(const char *name, const char *label);

#endif
