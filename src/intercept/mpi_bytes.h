#ifndef JM_INTERCEPT_MPI_BYTES_H
#define JM_INTERCEPT_MPI_BYTES_H

#include "intercept/mpi_arguments.h"

#define JM_TYPE_SLOTS 256
#define JM_TYPE_SIZE_BITS 8

/* The predefined types met so far, which are never freed: each a handle, with its size below it. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t jm_type_sizes[JM_TYPE_SLOTS];

/* Open MPI's handles are 512 bytes apart, and MPICH's differ in their low bits. */
static inline _Atomic uint64_t *jm_type_slot(jm_word type)
{
    return &jm_type_sizes[(type ^ type >> 9) % JM_TYPE_SLOTS];
}

/* 0 if MPI cannot say. */
uint64_t jm_ask_type_size(const struct jm_mpi *mpi, jm_word type);

static inline uint64_t jm_bytes_of(const struct jm_mpi *mpi, int64_t count, jm_word type)
{
    uint64_t entry = atomic_load_explicit(jm_type_slot(type), memory_order_relaxed);
    bool known = entry >> JM_TYPE_SIZE_BITS == type;
    return (uint64_t)count *
           (known ? entry % (1 << JM_TYPE_SIZE_BITS) : jm_ask_type_size(mpi, type));
}

/* The bytes that a call handed over, by its function's rule. Only for a call that succeeded: that
 * proves the arguments that matter on this rank valid, and no others are looked at. */
uint64_t jm_mpi_bytes(struct jm_arguments call);

#endif
