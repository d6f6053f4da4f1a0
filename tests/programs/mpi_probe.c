/* Looks for MPI in the ways that programs with optional MPI do, and prints what it finds. */
#include <dlfcn.h>
#include <stdio.h>

#define NAMES(X) X(MPI_Init) X(MPI_Initialized) X(MPI_Comm_rank) X(MPI_Send_c) X(mpi_init_)

#define X(name) extern int name(void) __attribute__((weak));
NAMES(X)
#undef X

int (*stored)(void) = MPI_Comm_rank;

int main(void)
{
    if (dlerror())
        puts("an error");
    if (stored)
        puts("a pointer");
#define X(name)                     \
    if (name)                       \
        puts("weak " #name);        \
    if (dlsym(RTLD_DEFAULT, #name)) \
        puts("dlsym " #name);
    NAMES(X)
#undef X
    return 0;
}
