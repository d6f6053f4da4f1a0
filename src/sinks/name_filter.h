/* Which series a sink sends: names with a shell's wildcards, between commas. */
#ifndef JM_SINKS_NAME_FILTER_H
#define JM_SINKS_NAME_FILTER_H

#include <stdbool.h>

#include "base/error.h"

/* A setting's `check`. */
int jm_name_filter_check(const char *filter, struct jm_error *err);
bool jm_name_filter_takes(const char *filter, const char *name);

#endif
