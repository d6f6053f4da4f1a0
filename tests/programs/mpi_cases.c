/* Small MPI programs, picked by the first argument. Those about time print what they measured. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define CROWD 200

static int rank;
static pthread_barrier_t crowd;
static jmp_buf escape;

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void compute(double seconds)
{
    for (double began = seconds_on(CLOCK_THREAD_CPUTIME_ID);
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < began + seconds;)
        continue;
}

/* Eight functions, so that a crowd of threads runs out of cells as well as slots. */
static void call_many(int times)
{
    for (int i = 0; i < times; i++) {
        int value = 0, pair[2] = {0};
        MPI_Request none = MPI_REQUEST_NULL;
        MPI_Send(pair, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        MPI_Test(&none, &value, MPI_STATUS_IGNORE);
        MPI_Comm_size(WORLD, &value);
        MPI_Type_size(MPI_INT, &value);
        MPI_Query_thread(&value);
        MPI_Is_thread_main(&value);
        MPI_Get_version(&pair[0], &pair[1]);
        MPI_Wtime();
    }
}

static void *work(void *meet)
{
    call_many(1);
    if (meet)
        pthread_barrier_wait(meet);
    call_many(499);
    return NULL;
}

static void run_threads(int count, pthread_barrier_t *meet)
{
    pthread_t threads[CROWD];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, meet) != 0)
            abort();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* 600 threads make 500 calls each: 400 that come and go, then 200 at once. */
static void threads(void)
{
    for (int i = 0; i < 100; i++)
        run_threads(4, NULL);
    pthread_barrier_init(&crowd, NULL, CROWD);
    run_threads(CROWD, &crowd);
}

static void forks(void)
{
    int version, subversion, status;
    for (int i = 0; i < 10; i++)
        MPI_Get_version(&version, &subversion);
    pid_t child = fork();
    for (int i = 0; i < 1000; i++)
        MPI_Get_version(&version, &subversion);
    if (child == 0)
        _exit(0);
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
}

/* Long enough to pass through binding, sampling and several readings of the CPU clock. */
static void keep_errno(void)
{
    for (int i = 0; i < 20; i++) {
        errno = EDOM;
        call_many(100);
        if (errno != EDOM)
            abort();
        compute(0.003);
    }
}

static void killed(void)
{
    call_many(777);
    raise(SIGKILL);
}

static void aborted(void)
{
    call_many(777);
    MPI_Abort(WORLD, 3);
}

static void jump_out(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    longjmp(escape, 1);
}

static void jumps(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(escape))
        MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    call_many(5);
}

/* Rank 0 runs `wait`, and prints the wall and CPU seconds that it took. Rank 1 keeps it waiting. */
static void wait_for_sleeper(void (*wait)(void))
{
    for (int round = 0; round < 4; round++) {
        int ready = 0;
        if (rank == 1) {
            MPI_Sendrecv_replace(&ready, 1, MPI_INT, 0, 1, 0, 1, WORLD, MPI_STATUS_IGNORE);
            usleep(250000);
            MPI_Send(&ready, 1, MPI_INT, 0, 0, WORLD);
            continue;
        }
        MPI_Sendrecv_replace(&ready, 1, MPI_INT, 1, 1, 1, 1, WORLD, MPI_STATUS_IGNORE);
        double wall = seconds_on(CLOCK_MONOTONIC), cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        wait();
        printf("%f %f\n", seconds_on(CLOCK_MONOTONIC) - wall,
               seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu);
        compute(0.05);
    }
}

static void receive(void)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void probe_until_ready(double seconds_between)
{
    for (int found = 0; !found;) {
        if (seconds_between > 0)
            compute(seconds_between);
        MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    }
    receive();
}

static void spin(void)
{
    probe_until_ready(0);
}

static void overlap(void)
{
    probe_until_ready(0.0005);
}

static void blocks(void)
{
    wait_for_sleeper(receive);
}

static void spins(void)
{
    wait_for_sleeper(spin);
}

static void overlaps(void)
{
    wait_for_sleeper(overlap);
}

static void watch_clock(void)
{
    for (double began = MPI_Wtime(); MPI_Wtime() < began + 0.2;)
        continue;
}

/* Rank 0 waits in a barrier for ever, once it has left its pid in a file. */
static void hangs(void)
{
    while (rank != 0)
        pause();
    FILE *file = fopen("stuck", "w");
    if (!file)
        abort();
    fprintf(file, "%d\n", (int)getpid());
    fclose(file);
    MPI_Barrier(WORLD);
}

static void writes(void)
{
    static char block[1 << 20];
    MPI_File file;
    double began = seconds_on(CLOCK_MONOTONIC);
    MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    while (seconds_on(CLOCK_MONOTONIC) < began + 0.5)
        MPI_File_write_at(file, 0, block, sizeof block, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    printf("%f\n", seconds_on(CLOCK_MONOTONIC) - began);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"threads", threads},         {"forks", forks},     {"keep_errno", keep_errno},
    {"killed", killed},           {"aborted", aborted}, {"jumps", jumps},
    {"blocks", blocks},           {"spins", spins},     {"overlaps", overlaps},
    {"watch_clock", watch_clock}, {"hangs", hangs},     {"writes", writes},
};

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    int wanted = strcmp(name, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, given;
    MPI_Init_thread(&argc, &argv, wanted, &given);
    if (given < wanted)
        abort();
    MPI_Comm_rank(WORLD, &rank);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        if (strcmp(name, cases[i].name) == 0)
            cases[i].run();
    return MPI_Finalize();
}
