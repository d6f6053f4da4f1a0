/* The bytes of persistent sends, which are known at MPI_Send_init but sent at each MPI_Start.
 * Requests are C's handles. Any thread may call. */
#ifndef JM_INTERCEPT_MPI_REQUESTS_H
#define JM_INTERCEPT_MPI_REQUESTS_H

#include "intercept/mpi_functions.h"

/* With 0 bytes, forgets the request. */
void jm_request_set(jm_word request, uint64_t bytes);

/* 0 for any request but a persistent send. */
uint64_t jm_request_bytes(jm_word request);

#endif
