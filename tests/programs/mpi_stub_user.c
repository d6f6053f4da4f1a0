/* A program, or a plugin, that uses the stub. */
#include <stdio.h>

#include "mpi_stub.h"

int main(void)
{
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(41, &size);
    printf("%d %lx %g\n", size, MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12), MPI_Wtime());
    return fflush(stdout);
}
