/* Prints the nanoseconds of a clock reading, and of each file call as the program finds it and
 * straight from libc. With an argument, another thread exists. */
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define CALLS 2000
#define ROUNDS 150

typedef ssize_t positioned(int, void *, size_t, off_t);
typedef size_t streamed(const void *, size_t, size_t, FILE *);

static int fd;
static FILE *stream;
static char data[64];

static void call_clock(void *function)
{
    struct timespec now;
    (void)function;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static void call_positioned(void *function)
{
    ((positioned *)function)(fd, data, 16, 0);
}

static void call_streamed(void *function)
{
    ((streamed *)function)(data, 1, 16, stream);
}

static void call_putc(void *function)
{
    ((int (*)(int, FILE *))function)('x', stream);
}

static void call_open(void *function)
{
    close(((int (*)(const char *, int, ...))function)("calls", O_RDONLY));
}

static double ns_of(void (*call)(void *), void *function)
{
    struct timespec start, end;
    rewind(stream);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < CALLS; i++)
        call(function);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
           CALLS;
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*call)(void *);
    } kinds[] = {{"clock_gettime", call_clock}, {"pwrite", call_positioned},
                 {"pread", call_positioned},    {"fwrite", call_streamed},
                 {"fputc", call_putc},          {"open", call_open}};
    (void)argv;
    pthread_t other;
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    fd = open("calls", O_RDWR | O_CREAT, 0600);
    if (!(stream = fopen("stream", "w")) || (argc > 1 && pthread_create(&other, NULL, rest, NULL)))
        return 1;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        double wrapped = INFINITY, bare = INFINITY;
        for (int round = 0; round < ROUNDS; round++) {
            wrapped = fmin(wrapped, ns_of(kinds[i].call, dlsym(RTLD_DEFAULT, kinds[i].name)));
            bare = fmin(bare, ns_of(kinds[i].call, dlsym(libc, kinds[i].name)));
        }
        printf("%s %.2f %.2f\n", kinds[i].name, wrapped, bare);
    }
    return 0;
}
