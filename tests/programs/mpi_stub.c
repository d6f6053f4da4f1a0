/* An MPI with an interface of its own, like the serial stubs that some programs come with. */
#include "mpi_stub.h"

int MPI_Init(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return 0;
}

int MPI_Comm_size(long comm, int *size)
{
    *size = (int)comm;
    return 0;
}

long MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                  long k, long l)
{
    const long digits[] = {a, b, c, d, e, f, g, h, i, j, k, l};
    long number = 0;
    for (int at = 0; at < 12; at++)
        number = 16 * number + digits[at];
    return number;
}

double MPI_Wtime(void)
{
    return 2.5;
}
