#ifndef JM_INTERCEPT_MPI_CALL_H
#define JM_INTERCEPT_MPI_CALL_H

#include "intercept/mpi_functions.h"

/* Passes a call on to the function that `caller`, a return address, would have reached, and
 * measures it. `arguments` has JM_NARROW or JM_WIDE words. A double is returned as its bits.
 * `frame` is that of the exported function. */
jm_word jm_mpi_call(enum jm_function_id id, enum jm_form form, jm_word *arguments,
                    const void *caller, const void *frame);

#endif
