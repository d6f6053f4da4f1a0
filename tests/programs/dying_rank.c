/* dying_rank RANK HOW SECONDS: the ranks reduce in a loop, and that one dies after so long. HOW is
 * a signal's number, "exit" or "abort". With a rank that there is not, all end well. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double seconds = strtod(argv[3], NULL);
    for (double start = MPI_Wtime(), passed = 0; passed < seconds; usleep(20000)) {
        passed = MPI_Wtime() - start;
        MPI_Allreduce(MPI_IN_PLACE, &passed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == atoi(argv[1])) {
        if (strcmp(argv[2], "exit") == 0)
            return 3;
        if (strcmp(argv[2], "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, 7);
        raise(atoi(argv[2]));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
