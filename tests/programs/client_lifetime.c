/* Adds to the counter n_total in the awkward way that its argument names. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jobmeter.h>

#define LIVE_THREADS 1100

static char *self;
static pthread_barrier_t barrier;

static void add(int times)
{
    static _Thread_local jobmeter_counter *counter;
    if (!counter)
        counter = jobmeter_counter_get("n_total", NULL);
    for (int i = 0; i < times; i++)
        jobmeter_counter_add(counter, 1);
}

static void add_once(void)
{
    add(1);
}

static void *add_and_stay(void *unused)
{
    add(1000);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void threads(void)
{
    static pthread_t all[LIVE_THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN);
    pthread_barrier_init(&barrier, NULL, LIVE_THREADS);
    for (int i = 0; i < LIVE_THREADS; i++)
        if (pthread_create(&all[i], &small, add_and_stay, NULL) != 0)
            exit(1);
    for (int i = 0; i < LIVE_THREADS; i++)
        pthread_join(all[i], NULL);
}

/* Eight processes, all adding at once. */
static void forks(void)
{
    add(5);
    for (int i = 0; i < 3; i++)
        if (fork() < 0)
            exit(1);
    add(1000000);
    while (wait(NULL) > 0)
        continue;
}

/* These handlers are older than the library's own, so they run inside them. */
static void register_handlers(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "handlers") == 0)
        pthread_atfork(add_once, add_once, add_once);
}
__attribute__((section(".preinit_array"),
               used)) static void (*preinit)(int, char **) = register_handlers;

static void handlers(void)
{
    add(1);
    atexit(add_once);
    if (fork() > 0)
        wait(NULL);
}

static void execs(void)
{
    add(7);
    execl(self, self, "killed", (char *)NULL);
}

static void killed(void)
{
    add(1000);
    raise(SIGKILL);
}

static void daemonize(void)
{
    if (clearenv() != 0 || chdir("/") != 0)
        exit(1);
    add(1);
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    /* Time for an agent to take it for dead. */
    usleep(1200000);
    add(1);
    if (fork() == 0)
        add(1);
    wait(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"threads", threads}, {"forks", forks},   {"handlers", handlers},
                {"execs", execs},     {"killed", killed}, {"daemonize", daemonize}};
    self = argv[0];
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    }
    fprintf(stderr, "usage: client_lifetime WAY\n");
    return 2;
}
