#ifndef JM_INTERCEPT_MPI_BYTES_H
#define JM_INTERCEPT_MPI_BYTES_H

#include "intercept/mpi_arguments.h"

/* The bytes that a call handed over, by its function's rule. Only for a call that succeeded: that
 * proves the arguments that matter on this rank valid, and no others are looked at. */
uint64_t jm_mpi_bytes(struct jm_arguments call);

#endif
