#include "intercept/own_usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

static double number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? (double)strtoull(at + strlen(label), NULL, 10) : NAN;
}

static double wait_seconds_of(const char *tid)
{
    char name[64], text[96];
    if (jm_path(name, sizeof name, "%s/schedstat", tid) < 0 ||
        jm_read_text("/proc/self/task", name, text, sizeof text, NULL) < 0)
        return NAN;
    return number_after(text, " ") / 1e9;
}

static double wait_seconds(void)
{
    int fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return NAN;
    _Alignas(struct dirent64) char entries[1024];
    double total = NAN;
    for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (entry->d_name[0] != '.')
                total = jm_add_known(total, wait_seconds_of(entry->d_name));
            at += entry->d_reclen;
        }
    }
    close(fd);
    return total;
}

struct jm_usage jm_own_usage(void)
{
    struct jm_usage usage = jm_usage_unknown();
    char text[512];
    /* First, so that the reads below are not in it. */
    if (jm_read_text("/proc/self", "io", text, sizeof text, NULL) > 0) {
        usage.read_bytes = number_after(text, "rchar:");
        usage.written_bytes = number_after(text, "wchar:");
        usage.read_calls = number_after(text, "syscr:");
        usage.write_calls = number_after(text, "syscw:");
    }
    usage.cpu_wait_seconds = wait_seconds();
    static const int whose[] = {RUSAGE_SELF, RUSAGE_CHILDREN};
    for (size_t i = 0; i < 2; i++) {
        struct rusage raw;
        if (getrusage(whose[i], &raw) < 0)
            continue;
        struct jm_usage part = jm_usage_from_rusage(&raw);
        jm_usage_add(&usage, &part);
    }
    return usage;
}

double jm_own_peak_rss_bytes(void)
{
    /* Not rusage, whose peak includes that of the launcher that this process was forked from. */
    char text[2048];
    if (jm_read_text("/proc/self", "status", text, sizeof text, NULL) < 0)
        return NAN;
    return 1024 * number_after(text, "\nVmHWM:");
}
