/* Prints the nanoseconds of thread CPU time that one add costs, by each means.
 *
 * The means take turns in short windows, so that all meet the same machine, and the median window
 * counts. With two threads, a window counts only if both ran throughout it. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <pcp/pmapi.h>

#include <pcp/mmv_stats.h>

#include "jobmeter.h"

#define CALLS 50000
#define WINDOWS 301
#define PATIENCE_NS 30e9

void plain_add(double *total, double amount);

enum means {
    PLAIN,
    JOBMETER,
    MMV,
};

/* What the timed thread does, and what the other does meanwhile. */
static struct trial {
    const char *name;
    enum means timed;
    int beside; /* -1 for nothing. */
    int count;
    double ns[WINDOWS];
} trials[] = {
    {.name = "plain", .timed = PLAIN, .beside = -1},
    {.name = "jobmeter", .timed = JOBMETER, .beside = -1},
    {.name = "mmv", .timed = MMV, .beside = -1},
    {.name = "jobmeter_beside_plain", .timed = JOBMETER, .beside = PLAIN},
    {.name = "jobmeter_shared", .timed = JOBMETER, .beside = JOBMETER},
    {.name = "mmv_shared", .timed = MMV, .beside = MMV},
};

static jobmeter_counter *counter;
static void *mmv;
static pmAtomValue *mmv_value;
static double *page;

static _Alignas(128) atomic_int order = PLAIN; /* For the other thread; -1 ends it. */
static _Alignas(128) atomic_long other_calls;

static double now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Where a loop lies in its cache line changes its cost by a fifth, so all lie alike. */
#define LOOP __attribute__((noinline, aligned(64))) static void

LOOP loop_plain(double *total, int calls)
{
    for (int i = 0; i < calls; i++)
        plain_add(total, 1);
}

LOOP loop_jobmeter(jobmeter_counter *handle, int calls)
{
    for (int i = 0; i < calls; i++)
        jobmeter_counter_add(handle, 1);
}

LOOP loop_mmv(void *map, pmAtomValue *value, int calls)
{
    for (int i = 0; i < calls; i++)
        mmv_inc(map, value);
}

static void add(enum means means, double *own_total, int calls)
{
    if (means == PLAIN)
        loop_plain(own_total, calls);
    else if (means == JOBMETER)
        loop_jobmeter(counter, calls);
    else
        loop_mmv(mmv, mmv_value, calls);
}

static void pin(const cpu_set_t *allowed, int nth)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, allowed) && nth-- == 0) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof one, &one);
        }
    }
}

static void *add_beside(void *allowed)
{
    pin(allowed, 1);
    for (int means; (means = atomic_load(&order)) >= 0; atomic_fetch_add(&other_calls, 500))
        add((enum means)means, page + 256, 500);
    return NULL;
}

static void time_window(struct trial *trial, const clockid_t *other_clock)
{
    if (other_clock) {
        atomic_store(&order, trial->beside);
        for (long seen = atomic_load(&other_calls); atomic_load(&other_calls) < seen + 1000;)
            continue;
    }
    double wall = now_ns(CLOCK_MONOTONIC), other = other_clock ? now_ns(*other_clock) : 0;
    double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
    add(trial->timed, page, CALLS);
    double used = now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    other = other_clock ? now_ns(*other_clock) - other : used;
    wall = now_ns(CLOCK_MONOTONIC) - wall;
    if (used > 0.9 * wall && other > 0.9 * wall)
        trial->ns[trial->count++] = used / CALLS;
}

static void take_turns(struct trial *first, int count, const clockid_t *other_clock)
{
    double deadline = now_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    for (int turn = 0; now_ns(CLOCK_MONOTONIC) < deadline; turn++) {
        if (first[turn % count].count == WINDOWS)
            return;
        time_window(&first[turn % count], other_clock);
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int make_counters(const char *plain_file)
{
    int fd = open(plain_file, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || ftruncate(fd, 4096) < 0 ||
        (page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        return -1;
    mmv_registry_t *registry = mmv_stats_registry("bench", 1, 0);
    pmUnits units = MMV_UNITS(0, 0, 1, 0, 0, PM_COUNT_ONE);
    if (!registry ||
        mmv_stats_add_metric(registry, "adds", 1, MMV_TYPE_U64, MMV_SEM_COUNTER, units, 0, "", "") <
            0 ||
        !(mmv = mmv_stats_start(registry)))
        return -1;
    mmv_value = mmv_lookup_value_desc(mmv, "adds", NULL);
    counter = jobmeter_counter_get("adds_total", NULL);
    return mmv_value && counter ? 0 : -1;
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    if (argc != 2 || make_counters(argv[1]) < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) {
        perror("counter: cannot make the counters");
        return 1;
    }
    pin(&allowed, 0);
    take_turns(trials, 3, NULL);

    pthread_t other;
    clockid_t other_clock;
    if (CPU_COUNT(&allowed) > 1 && pthread_create(&other, NULL, add_beside, &allowed) == 0) {
        pthread_getcpuclockid(other, &other_clock);
        take_turns(trials + 3, 3, &other_clock);
        atomic_store(&order, -1);
        pthread_join(other, NULL);
    }
    for (struct trial *trial = trials; trial < trials + 6; trial++) {
        qsort(trial->ns, (size_t)trial->count, sizeof *trial->ns, by_value);
        if (trial->count > 10)
            printf("%s %.4f\n", trial->name, trial->ns[trial->count / 2]);
    }
    return 0;
}
