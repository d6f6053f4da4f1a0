/* File I/O of the kind that the first argument names, in the current folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))
#define KEEPS_ERRNO(condition) (errno = EDOM, CHECK((condition) && errno == EDOM))

static char data[1 << 16];
/* Not constants, so that a fortified build calls the checking functions. */
static volatile size_t hundred = 100;
static volatile int read_only = O_RDONLY;
static int shared_fd;
static atomic_long handled;

static void fail(const char *what, int line)
{
    fprintf(stderr, "line %d: %s\n", line, what);
    exit(1);
}

static int create(const char *name)
{
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0640);
    CHECK(fd >= 0);
    return fd;
}

static void posix(void)
{
    int fd;
    umask(0);
    KEEPS_ERRNO((fd = create("a")) == 3);
    struct iovec parts[] = {{data, 10}, {data, 20}};
    struct stat status;
    for (int i = 0; i < 50; i++) {
        KEEPS_ERRNO(write(fd, data, 5000) == 5000);
        KEEPS_ERRNO(pwrite(fd, data, 7, 0) == 7 && pread(fd, data, hundred, 0) == 100);
        CHECK(writev(fd, parts, 2) == 30 && pwritev(fd, parts, 2, 0) == 30);
        CHECK(lseek(fd, 0, SEEK_SET) == 0 && read(fd, data, hundred) == 100);
        CHECK(readv(fd, parts, 2) == 30 && preadv(fd, parts, 2, 0) == 30);
    }
    CHECK(fsync(fd) == 0 && fdatasync(fd) == 0 && ftruncate(fd, 1000) == 0);
    KEEPS_ERRNO(stat("a", &status) == 0 && (status.st_mode & 0777) == 0640);
    int copy = create("b"), again = open("a", read_only);
    CHECK(again == 5 && sendfile(copy, again, NULL, 300) == 300);
    CHECK(write(again, data, 1) == -1 && errno == EBADF);
    CHECK(open("nothing", read_only) == -1 && errno == ENOENT);
    CHECK(read(-1, data, 1) == -1 && errno == EBADF);
    KEEPS_ERRNO(close(fd) == 0 && close(copy) == 0 && close(again) == 0);
}

static void stdio(void)
{
    FILE *file;
    KEEPS_ERRNO((file = fopen("a", "w")));
    for (int i = 0; i < 1000; i++) {
        CHECK(fwrite(data, 10, hundred / 10, file) == 10 && fputc('x', file) == 'x');
        CHECK(fprintf(file, "%5d %.1f\n", i, 0.5) == 10);
    }
    CHECK(fclose(file) == 0 && (file = fopen("a", "r")));
    for (int i = 0, number; i < 1000; i++) {
        char line[200];
        CHECK(fread(data, 1, hundred, file) == 100 && fgetc(file) == 'x');
        /* NOLINTNEXTLINE(cert-err34-c): fscanf is what is tested. */
        CHECK(fscanf(file, "%d", &number) == 1 && number == i);
        CHECK(fgets(line, (int)hundred, file) && strcmp(line, " 0.5\n") == 0);
    }
    CHECK(fgetc(file) == EOF && fclose(file) == 0 && (file = fopen("b", "w")));
    for (int i = 0; i < 20; i++)
        CHECK(fputs("line\n", file) >= 0 && fflush(file) == 0);
    char *text;
    size_t size;
    FILE *memory = open_memstream(&text, &size);
    CHECK(fprintf(memory, "%d", 42) == 2 && fclose(memory) == 0 && strcmp(text, "42") == 0);
    CHECK(fclose(file) == 0 && fflush(NULL) == 0);
    free(text);
}

static void use_a_pipe_at(int fd)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && ends[0] == fd);
    CHECK(write(ends[1], data, 9) == 9 && read(ends[0], data, 9) == 9);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

/* Writes one byte to a file each time, and reads from none. */
static void reuse(void)
{
    int ends[2], fd = create("a");
    CHECK(write(fd, data, 1) == 1 && close_range(fd, ~0U, 0) == 0);
    use_a_pipe_at(fd);
    CHECK(write(create("a"), data, 1) == 1 && fclose(fdopen(fd, "w")) == 0);
    use_a_pipe_at(fd);
    CHECK(closedir(fdopendir(open(".", O_RDONLY))) == 0);
    use_a_pipe_at(fd);
    CHECK(create("a") == fd && pipe(ends) == 0 && write(ends[1], data, 9) == 9);
    CHECK(dup2(fd, ends[1]) == ends[1] && write(ends[1], data, 1) == 1);
    CHECK(dup2(ends[0], fd) == fd && read(fd, data, 9) == 9);
    closefrom(fd);
    CHECK(create("a") == fd && syscall(SYS_close, fd) == 0 && pipe(ends) == 0);
    if (fork() == 0)
        _exit(usleep(200000) || write(ends[1], data, 9) != 9);
    CHECK(read(fd, data, 9) == 9);
}

static void on_alarm(int signal)
{
    (void)signal;
    handled += pwrite(shared_fd, "", 1, 0);
}

static void *write_often(void *unused)
{
    for (int i = 0; i < 5000; i++)
        CHECK(pwrite(shared_fd, data, 1, 0) == 1);
    return unused;
}

/* Prints how many writes it made, in handlers, threads and children. */
static void storm(void)
{
    enum {
        THREADS = 40,
        CHILDREN = 10
    };
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    shared_fd = (int)syscall(SYS_openat, AT_FDCWD, "a", O_RDWR | O_CREAT, 0600);
    raise(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    write_often(NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, write_often, NULL) == 0);
    for (int i = 0, status; i < CHILDREN; i++) {
        if (fork() == 0) {
            write_often(NULL);
            raise(SIGKILL);
        }
        CHECK(wait(&status) > 0 && WIFSIGNALED(status));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", handled + 5000L * (1 + THREADS + CHILDREN));
}

static void *read_for_ever(void *fd)
{
    while (pread(*(int *)fd, data, 1, 0) >= 0)
        continue;
    return fd;
}

static void cancel(void)
{
    pthread_t thread;
    void *result;
    shared_fd = create("a");
    CHECK(pthread_create(&thread, NULL, read_for_ever, &shared_fd) == 0);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED && write(shared_fd, data, 1) == 1);
}

static void write_one_byte(void)
{
    CHECK(write(create("a"), data, 1) == 1);
}

/* The first call makes the segment, here with 6 KB of stack above a painted guard. */
static void coroutine(void)
{
    enum {
        GUARD = 32768,
        ROOM = 6144
    };
    static _Alignas(16) char stack[GUARD + ROOM];
    static ucontext_t inner, outer;
    memset(stack, 'x', GUARD);
    CHECK(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, write_one_byte, 0);
    CHECK(swapcontext(&outer, &inner) == 0);
    CHECK(strspn(stack, "x") >= GUARD);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {{"posix", posix}, {"stdio", stdio},   {"reuse", reuse},
                 {"storm", storm}, {"cancel", cancel}, {"coroutine", coroutine}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (argc == 2 && strcmp(argv[1], kinds[i].name) == 0)
            return kinds[i].run(), 0;
    return 2;
}
