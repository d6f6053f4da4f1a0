/* The ranks whose digits are in the argument exit with 3, leaving MPI open. The others wait. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && strchr(argv[1], '0' + rank))
        return 3;
    sleep(100);
    return MPI_Finalize();
}
