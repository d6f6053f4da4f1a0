/* Does what its arguments say, in order, and prints what each step took by its own clocks.
 *   burn S, sleep S, vfork S, sync S (writes to "data"), touch MIB, write MIB, children N, fork N
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char block[1 << 20];
static char *volatile memory;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double waited(void)
{
    char text[64] = "", *at = text;
    int fd = open("/proc/self/schedstat", O_RDONLY);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        exit(1);
    close(fd);
    strtod(text, &at);
    return strtod(at, NULL) / 1e9;
}

static void burn(double amount)
{
    double end = seconds(CLOCK_PROCESS_CPUTIME_ID) + amount;
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < end)
        continue;
}

static void write_synced(double amount)
{
    int fd = open("data", O_WRONLY | O_CREAT | O_DSYNC, 0600);
    for (double end = seconds(CLOCK_MONOTONIC) + amount; seconds(CLOCK_MONOTONIC) < end;)
        if (pwrite(fd, block, sizeof block, 0) < 0)
            exit(1);
    close(fd);
}

static void start_children(int count, double cpu_seconds, unsigned sleep_us)
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            burn(cpu_seconds);
            if (sleep_us)
                usleep(sleep_us);
            _exit(0);
        }
        if (!sleep_us)
            wait(NULL);
    }
    while (wait(NULL) > 0)
        continue;
}

static void step(const char *name, double amount)
{
    if (strcmp(name, "burn") == 0) {
        burn(amount);
    } else if (strcmp(name, "sleep") == 0) {
        usleep((unsigned)(amount * 1e6));
    } else if (strcmp(name, "sync") == 0) {
        write_synced(amount);
    } else if (strcmp(name, "children") == 0) {
        start_children((int)amount, 0.0005, 0);
    } else if (strcmp(name, "fork") == 0) {
        start_children((int)amount, 0, 1500000);
    } else if (strcmp(name, "touch") == 0) {
        if ((memory = malloc((size_t)amount << 20)))
            memset(memory, 1, (size_t)amount << 20);
    } else if (strcmp(name, "write") == 0) {
        int fd = open("/dev/null", O_WRONLY);
        for (int i = 0; i < (int)amount; i++)
            if (write(fd, block, sizeof block) < 0)
                exit(1);
        /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): its wait is under test. */
    } else if (strcmp(name, "vfork") == 0 && vfork() == 0) {
        usleep((unsigned)(amount * 1e6)); /* NOLINT(clang-analyzer-unix.Vfork): as above. */
        _exit(0);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        double wall = seconds(CLOCK_MONOTONIC), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
        double wait_before = waited();
        step(argv[i], strtod(argv[i + 1], NULL));
        printf("%f %f %f\n", seconds(CLOCK_MONOTONIC) - wall,
               seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu, waited() - wait_before);
    }
    return 0;
}
