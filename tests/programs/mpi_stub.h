#ifndef TESTS_PROGRAMS_MPI_STUB_H
#define TESTS_PROGRAMS_MPI_STUB_H

int MPI_Init(int *argc, char ***argv);
int MPI_Comm_size(long comm, int *size);
/* Returns its arguments as hexadecimal digits. */
long MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                  long k, long l);
double MPI_Wtime(void);

#endif
