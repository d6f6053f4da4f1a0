/* Tells an MPI library's binary interface, from a loaded library or from a file on disk. */
#ifndef JM_INTERCEPT_MPI_ABI_H
#define JM_INTERCEPT_MPI_ABI_H

#include <stdbool.h>
#include <string.h>

enum jm_mpi_abi {
    JM_MPI_UNKNOWN,
    JM_MPI_OPEN_MPI,
    JM_MPI_MPICH, /* Also Intel MPI, Cray MPICH and MVAPICH. */
};

/* Each marker is a symbol that its mpi.h compiles into programs (for MPI_COMM_WORLD and
 * MPI_DUP_FN), so every library with that interface exports it. */
static inline enum jm_mpi_abi jm_mpi_abi_of(const char *file_name, void *library,
                                            bool (*defines)(void *library, const char *symbol))
{
    /* MPI 5's standard interface: either MPI's code, behind other handles and constants. */
    if (strstr(file_name, "libmpi_abi"))
        return JM_MPI_UNKNOWN;
    if (defines(library, "ompi_mpi_comm_world"))
        return JM_MPI_OPEN_MPI;
    return defines(library, "MPIR_Dup_fn") ? JM_MPI_MPICH : JM_MPI_UNKNOWN;
}

#endif
