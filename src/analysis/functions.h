/* Totals for each MPI function, quick to add to however many ranks and functions there are. */
#ifndef JM_ANALYSIS_FUNCTIONS_H
#define JM_ANALYSIS_FUNCTIONS_H

#include <stddef.h>

#include "segment/calls_reader.h"

/* All zeroes is empty; release `items` with free(). */
struct jm_functions {
    struct jm_call *items; /* Sorted by name. */
    size_t count;
};

/* Adds `factor` times each call's figures. 0 or -ENOMEM. */
int jm_functions_add(struct jm_functions *into, const struct jm_call *calls, size_t count,
                     double factor);

#endif
