/* The MPI that this process uses, and the questions that the wrapper asks it. Handles are words.
 * Every question goes to a PMPI_ function, so that a user's own tool does not see it. */
#ifndef JM_INTERCEPT_MPI_LIBRARY_H
#define JM_INTERCEPT_MPI_LIBRARY_H

#include "intercept/mpi_abi.h"
#include "intercept/mpi_functions.h"
#include "intercept/objects.h"

#define JM_MPI_QUERIES(X)    \
    X(Initialized)           \
    X(Get_library_version)   \
    X(Type_size_x)           \
    X(Comm_rank)             \
    X(Comm_size)             \
    X(Comm_test_inter)       \
    X(Comm_remote_size)      \
    X(Topo_test)             \
    X(Cartdim_get)           \
    X(Cart_shift)            \
    X(Graph_neighbors_count) \
    X(Dist_graph_neighbors_count)

enum jm_handle_kind {
    JM_HANDLE_TYPE,
    JM_HANDLE_COMM,
    JM_HANDLE_REQUEST,
    JM_HANDLE_KINDS,
};

/* Never changes, and is never freed. */
struct jm_mpi {
    enum jm_mpi_abi abi;
    char description[128];
    struct jm_object library, program; /* Open MPI's predefined handles lie in these. */
    jm_word world;
    jm_word null_type;
    jm_word in_place;
    int root;                                /* MPI_ROOT. */
    int cartesian;                           /* MPI_CART. */
    jm_target from_fortran[JM_HANDLE_KINDS]; /* NULL where Fortran's handles are C's. */
#define X(name) jm_target name;
    JM_MPI_QUERIES(X)
#undef X
};

/* The MPI behind `target`, a function that `caller` (which may be NULL) is bound to. Its ABI is
 * unknown if it is neither of the two, or lacks part of MPI 3. NULL without memory. */
const struct jm_mpi *jm_mpi_behind(const void *target, const struct jm_object *caller);

/* The address that is MPI_IN_PLACE in a Fortran form; NULL if the library does not show it. The
 * pointer behind an indirect one is set only once a Fortran call has returned. */
struct jm_sentinel {
    const void *address;
    bool indirect; /* `address` is that of a pointer to it. */
};
struct jm_sentinel jm_mpi_fortran_in_place(const struct jm_mpi *mpi, enum jm_form form,
                                           const void *target);

/* Between MPI_Init and the end of the process. Until then no question is safe. */
bool jm_mpi_is_ready(const struct jm_mpi *mpi);

/* Asks a question of the form f(handle, &answer). -1 if it fails. */
static inline int jm_mpi_ask(jm_target question, jm_word handle)
{
    int answer = -1;
    return (int)question(handle, &answer) == 0 ? answer : -1;
}

#endif
