/* Five reductions of one double. */
#include <mpi.h>

int main(int argc, char **argv)
{
    double one = 1, sum;
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 5; i++)
        MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
