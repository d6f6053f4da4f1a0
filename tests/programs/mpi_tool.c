/* A user's own profiling library. It also sees any question that the wrapper asks in the open. */
#include <mpi.h>
#include <stdio.h>

static int sends, sizes;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    sends++;
    return PMPI_Send(buffer, count, type, to, tag, comm);
}

int MPI_Comm_size(MPI_Comm comm, int *size)
{
    sizes++;
    return PMPI_Comm_size(comm, size);
}

int MPI_Finalize(void)
{
    printf("the tool saw %d %d\n", sends, sizes);
    return PMPI_Finalize();
}
