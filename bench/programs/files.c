/* Computes and does file I/O by turns. Usage: files FOLDER KIND CPU_SECONDS CALLS BYTES */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 20
#define MAX_FILE_BYTES (64L << 20)

static const char *kind;
static long calls, bytes;
static char *data;
static int fd, ends[2];
static FILE *stream;
static atomic_bool done;

static bool is(const char *name)
{
    return strcmp(kind, name) == 0;
}

static void check(bool worked)
{
    if (worked)
        return;
    perror(kind);
    exit(1);
}

static void compute_for(double seconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) / 1e9 <
             seconds);
}

static void write_next(long call)
{
    check(pwrite(fd, data, (size_t)bytes, call * bytes % MAX_FILE_BYTES) == bytes);
}

static void sync_next(long call)
{
    write_next(call);
    check(fsync(fd) == 0);
}

static void read_next(long call)
{
    check(pread(fd, data, (size_t)bytes, call * bytes % (1 << 20)) >= 0);
}

static void print_next(long call)
{
    check(fprintf(stream, "%ld %.*s\n", call, (int)bytes, data) > 0);
}

static void flush_next(long call)
{
    print_next(call);
    check(fflush(stream) == 0);
}

static void open_next(long call)
{
    char name[32];
    snprintf(name, sizeof name, "small-%ld", call % 500);
    int small = open(name, O_WRONLY | O_CREAT, 0600);
    check(write(small, data, (size_t)bytes) == bytes && close(small) == 0);
}

static void pipe_next(long call)
{
    (void)call;
    check(write(ends[1], data, (size_t)bytes) == bytes &&
          read(ends[0], data, (size_t)bytes) == bytes);
}

static void *sync_behind(void *unused)
{
    for (long call = 0; !done; call++)
        sync_next(call);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*next)(long call);
    } kinds[] = {{"write", write_next}, {"sync", sync_next},   {"read", read_next},
                 {"print", print_next}, {"flush", flush_next}, {"open", open_next},
                 {"pipe", pipe_next},   {"behind", NULL}};
    size_t chosen = 0, count = sizeof kinds / sizeof *kinds;
    for (kind = argc == 6 ? argv[2] : ""; chosen < count && !is(kinds[chosen].name);)
        chosen++;
    if (chosen == count)
        return 2;
    calls = strtol(argv[4], NULL, 10);
    bytes = strtol(argv[5], NULL, 10);
    check(chdir(argv[1]) == 0 && pipe(ends) == 0 && (data = malloc((size_t)bytes)));
    memset(data, 'x', (size_t)bytes);
    char name[32];
    snprintf(name, sizeof name, "data-%d", getpid());
    check((fd = open(name, O_RDWR | O_CREAT, 0600)) >= 0 && (stream = fdopen(fd, "w")));
    check(unlink(name) == 0 && (!is("read") || ftruncate(fd, 1 << 20) == 0));
    pthread_t writer;
    bool behind = !kinds[chosen].next;
    check(!behind || pthread_create(&writer, NULL, sync_behind, NULL) == 0);
    for (long round = 0, call = 0; round < ROUNDS; round++) {
        compute_for(strtod(argv[3], NULL) / ROUNDS);
        while (!behind && call < calls * (round + 1) / ROUNDS)
            kinds[chosen].next(call++);
    }
    done = true;
    return behind && pthread_join(writer, NULL) != 0;
}
