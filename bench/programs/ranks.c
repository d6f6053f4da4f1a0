/* MPI ranks that take steps, some of them late. Its options are NAME=VALUE:
 *   steps, ms    how many steps, and each rank's work in one
 *   work         spin (CPU time) or sleep, as for a GPU
 *   talk         allreduce, barrier, bcast, alltoall, halo or master
 *   bytes        of a message
 *   late, extra  a mask of ranks, and how much more they work, as a share
 *   moving       1 if a rank drawn for each step is the late one
 *   plan         a file with a line for each step, of each rank's milliseconds */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char **options;
static int rank, size;

static const char *option(const char *name, const char *otherwise)
{
    size_t length = strlen(name);
    for (char **at = options; *at; at++)
        if (strncmp(*at, name, length) == 0 && (*at)[length] == '=')
            return *at + length + 1;
    return otherwise;
}

static double number(const char *name, const char *otherwise)
{
    return strtod(option(name, otherwise), NULL);
}

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void work(double ms)
{
    long ns = (long)(ms * 1e6);
    if (strcmp(option("work", "spin"), "sleep") == 0)
        nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
    else
        for (double end = cpu_ms() + ms; cpu_ms() < end;)
            continue;
}

static void talk(const char *how, char *out, char *in, int bytes)
{
    MPI_Comm all = MPI_COMM_WORLD;
    if (strcmp(how, "barrier") == 0)
        MPI_Barrier(all);
    else if (strcmp(how, "bcast") == 0)
        MPI_Bcast(out, bytes, MPI_BYTE, 0, all);
    else if (strcmp(how, "alltoall") == 0)
        MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, all);
    else if (strcmp(how, "halo") == 0)
        MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE,
                     (rank + size - 1) % size, 0, all, MPI_STATUS_IGNORE);
    else if (strcmp(how, "master") == 0)
        MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, all);
    else
        MPI_Allreduce(out, in, bytes, MPI_BYTE, MPI_BOR, all);
}

static double planned_ms(FILE *plan)
{
    double own = 0;
    for (int i = 0; i < size; i++) {
        char word[32];
        if (fscanf(plan, "%31s", word) == 1 && i == rank)
            own = strtod(word, NULL);
    }
    return own;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    options = argv;
    const char *how = option("talk", "allreduce");
    int bytes = (int)number("bytes", "8"), steps = (int)number("steps", "100");
    char *out = calloc((size_t)size, (size_t)bytes), *in = calloc((size_t)size, (size_t)bytes);
    FILE *plan = option("plan", NULL) ? fopen(option("plan", NULL), "r") : NULL;
    unsigned seed = 1;
    for (int step = 0; step < steps; step++) {
        int late = number("moving", "0") ? (rand_r(&seed) >> 8) % size == rank
                                         : (int)((unsigned long)number("late", "0") >> rank & 1);
        double ms = plan ? planned_ms(plan) : number("ms", "20");
        if (rank != 0 || strcmp(how, "master") != 0)
            work(ms * (1 + late * number("extra", "0")));
        talk(how, out, in, bytes);
    }
    free(out);
    free(in);
    if (plan)
        fclose(plan);
    MPI_Finalize();
    return 0;
}
