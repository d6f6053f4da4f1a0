/* Rank 1 computes for 1.5 s of CPU time. Rank 0 prints how long it waited for that. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    clock_t first = clock();
    while (rank == 1 && clock() - first < CLOCKS_PER_SEC * 3 / 2)
        continue;
    double start = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%f\n", MPI_Wtime() - start);
    MPI_Finalize();
    return 0;
}
