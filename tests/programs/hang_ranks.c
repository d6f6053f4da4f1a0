/* Steps in lock for half a second; then, given HOW and a rank, that rank does as HOW says:
 *   sleep, spin, stop   for ever, while the others wait in MPI_Allreduce
 *   poll                sleeps, while the others spin on MPI_Test
 *   recv                waits for a message that nobody sends
 *   deadlock            so does every rank
 *   pause N             sleeps for N seconds, and goes on
 *   talk N              computes alone for N seconds, printing as it goes
 *   apart N             every rank computes for N seconds without MPI
 *   steady N            nothing: the steps go on for N seconds */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void step(void)
{
    int value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void take_steps(double seconds)
{
    for (int i = 0; i < seconds * 50; i++) {
        usleep(20000);
        step();
    }
}

/* A fifth of a CPU passes for busy, and leaves the rest to other tests. */
static void compute(double seconds, int talks)
{
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end; usleep(40000)) {
        for (double until = MPI_Wtime() + 0.01; MPI_Wtime() < until;)
            continue;
        if (talks && puts("meshing") >= 0)
            fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, done = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *how = argv[1];
    int chosen = rank == atoi(argv[2]);
    double seconds = argc > 3 ? atof(argv[3]) : 1e6;
    take_steps(strcmp(how, "steady") == 0 ? seconds : 0.5);
    if (chosen && (!strcmp(how, "sleep") || !strcmp(how, "poll") || !strcmp(how, "pause")))
        sleep((unsigned)seconds);
    if (!strcmp(how, "apart") || (chosen && (!strcmp(how, "spin") || !strcmp(how, "talk"))))
        compute(seconds, !strcmp(how, "talk"));
    if (chosen && !strcmp(how, "stop"))
        raise(SIGSTOP);
    if (!strcmp(how, "deadlock") || (chosen && !strcmp(how, "recv")))
        MPI_Recv(&done, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (!strcmp(how, "poll") && !done && MPI_Test(&request, &done, MPI_STATUS_IGNORE) == 0)
        usleep(1000);
    take_steps(0.1);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    return MPI_Finalize();
}
