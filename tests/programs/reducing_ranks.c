/* Sums a number every 50 ms, with rank 0 always late, until its standard input ends. */
#include <mpi.h>
#include <poll.h>

int main(int argc, char **argv)
{
    int rank, done = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    while (!done) {
        int ended = poll(&(struct pollfd){.events = POLLIN}, rank == 0, rank == 0 ? 50 : 30) > 0;
        MPI_Allreduce(&ended, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
