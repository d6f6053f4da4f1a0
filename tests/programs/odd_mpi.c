/* An MPI with an ABI of its own (-DLIBRARY), a program that uses it (-DPROGRAM), or both in one. */
#include <stdio.h>
#include <unistd.h>

int MPI_Init(int *argc, char ***argv);

#ifdef LIBRARY
__attribute__((noinline)) int MPI_Init(int *argc, char ***argv)
{
    (void)argv;
    return 40 + *argc;
}
#endif

#ifdef PROGRAM
int main(int argc, char **argv)
{
    printf("%d\n", MPI_Init(&argc, &argv));
    /* Long enough to be sampled. */
    return argc > 1 ? (int)sleep(2) : 0;
}
#endif
