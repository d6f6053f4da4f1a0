/* Prints the CPU nanoseconds of a clock reading, and of MPI calls that return at once on one rank,
 * each through the wrapper (MPI_) and around it (PMPI_). Short turns alternate, and each keeps its
 * best. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

#define CALLS 10000
#define TURNS 100
#define WORLD MPI_COMM_WORLD

/* As a Fortran compiler calls them. */
typedef void fortran_send(void *buffer, MPI_Fint *count, MPI_Fint *type, MPI_Fint *rank,
                          MPI_Fint *tag, MPI_Fint *comm, MPI_Fint *error);
fortran_send mpi_send_, pmpi_send_;

static double cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

#define C(name, variant, ...) X(name##variant, MPI_##name(__VA_ARGS__), PMPI_##name(__VA_ARGS__))
#define FORTRAN(name, lower, ...) \
    X(name##_from_Fortran, mpi_##lower##_(__VA_ARGS__), pmpi_##lower##_(__VA_ARGS__))
#define CASES                                                               \
    C(Send, , &value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD)               \
    C(Wait, , &request, &status)                                            \
    C(Barrier, , WORLD)                                                     \
    C(Allreduce, , &value, &result, 1, MPI_DOUBLE, MPI_SUM, WORLD)          \
    C(Bcast, , &value, 1, MPI_DOUBLE, 0, WORLD)                             \
    C(Bcast, _in_another_communicator, &value, 1, MPI_DOUBLE, 0, other)     \
    C(Scatter, , &value, 1, MPI_DOUBLE, &result, 1, MPI_DOUBLE, 0, WORLD)   \
    C(Gather, , &value, 1, MPI_DOUBLE, &result, 1, MPI_DOUBLE, 0, WORLD)    \
    C(Alltoall, , &value, 1, MPI_DOUBLE, &result, 1, MPI_DOUBLE, WORLD)     \
    FORTRAN(Send, send, &value, &one, &type, &nobody, &one, &world, &error) \
    C(Testany, , 1, &request, &index, &flag, &status)

#define TURN(best, call)                          \
    {                                             \
        double began = cpu_ns();                  \
        for (int i = 0; i < CALLS; i++)           \
            (call);                               \
        double each = (cpu_ns() - began) / CALLS; \
        (best) = each < (best) ? each : (best);   \
    }

int main(int argc, char **argv)
{
    struct timespec now;
    double value = 1, result, clock = 1e9;
    int index, flag;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(WORLD, &other);
    MPI_Fint one = 1, nobody = MPI_PROC_NULL, error;
    MPI_Fint type = MPI_Type_c2f(MPI_DOUBLE), world = MPI_Comm_c2f(WORLD);

#define X(name, wrapped, bare) double wrapped_##name = 1e9, bare_##name = 1e9;
    CASES
#undef X
    for (int turn = 0; turn < TURNS; turn++) {
        TURN(clock, clock_gettime(CLOCK_MONOTONIC, &now))
#define X(name, wrapped, bare) TURN(wrapped_##name, wrapped) TURN(bare_##name, bare)
        CASES
#undef X
    }
    printf("clock %.2f\n", clock);
#define X(name, wrapped, bare) \
    printf("MPI_" #name " %.2f\nPMPI_" #name " %.2f\n", wrapped_##name, bare_##name);
    CASES
#undef X
    MPI_Finalize();
    return 0;
}
