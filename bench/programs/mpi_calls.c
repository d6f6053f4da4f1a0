/* Prints the CPU nanoseconds of a clock reading, and of MPI calls that return at once, each through
 * the wrapper (MPI_) and around it (PMPI_). Short turns alternate, and each keeps its best. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

#define CALLS 20000
#define TURNS 150

static double cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

#define CASES(X)                                                                      \
    X(clock, clock_gettime(CLOCK_MONOTONIC, &now))                                    \
    X(send, MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD))        \
    X(bare_send, PMPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD))  \
    X(sum, MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD))       \
    X(bare_sum, PMPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD)) \
    X(poll, MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE))               \
    X(bare_poll, PMPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE))

int main(int argc, char **argv)
{
    struct timespec now;
    double value = 1, sum;
    int index, flag;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Init(&argc, &argv);

#define X(name, call) double best_##name = 1e9;
    CASES(X)
#undef X
    for (int turn = 0; turn < TURNS; turn++) {
        double began, each;
#define X(name, call)                  \
    began = cpu_ns();                  \
    for (int i = 0; i < CALLS; i++)    \
        (call);                        \
    each = (cpu_ns() - began) / CALLS; \
    best_##name = each < best_##name ? each : best_##name;
        CASES(X)
#undef X
    }
#define X(name, call) printf(#name " %.2f\n", best_##name);
    CASES(X)
#undef X
    MPI_Finalize();
    return 0;
}
