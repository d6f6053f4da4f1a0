/* Records what its arguments say, one word after another. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "jobmeter.h"

#define THREADS 4

static uint64_t next_step;
static long pace_us;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void take_steps(long count)
{
    for (long i = 0; i < count; i++) {
        errno = EDOM;
        jobmeter_step(next_step++);
        if (errno != EDOM)
            abort();
        if (pace_us)
            usleep((useconds_t)pace_us);
    }
}

static void *count_in_thread(void *count)
{
    static _Atomic uint64_t taken;
    for (long i = 0; i < *(const long *)count; i++)
        jobmeter_step(taken++);
    return NULL;
}

/* The child loads data and exits cleanly, as a loader's worker does. */
static void fork_loader(void)
{
    pid_t child = fork();
    if (child == 0) {
        jobmeter_begin_load("worker", 0);
        jobmeter_end(JOBMETER_DATA_LOADING, "worker");
        exit(0);
    }
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
}

static void run_threads(long count, int forks)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count_in_thread, &count);
    for (int i = 0; i < forks; i++)
        fork_loader();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Then every number that the library may have used is the job's own file. */
static void take_descriptors(const char *path)
{
    for (int fd = 3; fd < 1000; fd++)
        close(fd);
    int own = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    for (int fd = 4; own >= 0 && fd < 1000; fd++)
        dup2(own, fd);
}

static void await_file(const char *path)
{
    while (access(path, F_OK) < 0)
        usleep(5000);
}

static void span(jobmeter_phase phase, const char *label)
{
    jobmeter_begin(phase, label);
    usleep((useconds_t)pace_us);
    jobmeter_end(phase, label);
}

static void obey(const char *word, const char *text)
{
    long number = strtol(text, NULL, 10);
    if (strcmp(word, "from") == 0)
        next_step = strtoull(text, NULL, 10);
    else if (strcmp(word, "pace") == 0)
        pace_us = number;
    else if (strcmp(word, "steps") == 0)
        take_steps(number);
    else if (strcmp(word, "total") == 0)
        jobmeter_total_steps((uint64_t)number);
    else if (strcmp(word, "phase") == 0)
        span((jobmeter_phase)number, NULL);
    else if (strcmp(word, "custom") == 0)
        span(JOBMETER_CUSTOM, text);
    else if (strcmp(word, "loader") == 0)
        fork_loader();
    else if (strcmp(word, "threads") == 0)
        run_threads(number, 10);
    else if (strcmp(word, "descriptors") == 0)
        take_descriptors(text);
    else if (strcmp(word, "limit") == 0)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)number, RLIM_INFINITY});
    else if (strcmp(word, "clearenv") == 0)
        clearenv();
    else if (strcmp(word, "await") == 0)
        await_file(text);
    else if (strcmp(word, "sleep") == 0)
        usleep((useconds_t)number);
    else if (strcmp(word, "say") == 0)
        printf("%.6f\n", now());
    else if (strcmp(word, "kill") == 0)
        raise(SIGKILL);
    else if (strcmp(word, "exit") == 0)
        exit((int)number);
    else
        abort();
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (equals)
            *equals = '\0';
        obey(argv[i], equals ? equals + 1 : "");
    }
    return 0;
}
