/* Sleeps for argv[1] milliseconds. Built with -DWITH_MPI, it does so between two barriers. */
#include <stdlib.h>
#include <unistd.h>

static void linger(int argc, char **argv)
{
    if (argc > 1)
        usleep((useconds_t)strtol(argv[1], NULL, 10) * 1000);
}

#ifdef WITH_MPI
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    linger(argc, argv);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
#else
int main(int argc, char **argv)
{
    linger(argc, argv);
    return 0;
}
#endif
