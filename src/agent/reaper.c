#include "agent/reaper.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

struct own_io {
    double read_bytes;
    double written_bytes;
    double read_calls;
    double write_calls;
    double text_size;
};

static double field(const char *text, const char *name)
{
    const char *at = strstr(text, name);
    return at ? strtod(at + strlen(name), NULL) : NAN;
}

static struct own_io read_own_io(void)
{
    char text[512];
    int size = jm_read_text("/proc", "self/io", text, sizeof text, NULL);
    return (struct own_io){field(text, "rchar:"), field(text, "wchar:"), field(text, "syscr:"),
                           field(text, "syscw:"), size};
}

static double read_cpu_wait(pid_t pid)
{
    char name[32], text[128], *wait;
    snprintf(name, sizeof name, "%d/schedstat", pid);
    if (jm_read_text("/proc", name, text, sizeof text, NULL) <= 0)
        return NAN;
    /* All zeroes is a kernel that does not count. */
    return strtod(text, &wait) > 0 ? strtod(wait, NULL) / 1e9 : NAN;
}

int jm_reap(pid_t pid, struct jm_run *run)
{
    bool proc_is_ours = run->supervisor.pid == getpid();
    double cpu_wait_seconds = proc_is_ours ? read_cpu_wait(pid) : NAN;

    /* Only root may open a zombie's `io`, but reaping adds its counts to the parent's own. */
    int status = 0;
    struct rusage rusage = {0};
    struct own_io before = read_own_io();
    wait4(pid, &status, 0, &rusage);
    struct own_io after = read_own_io();

    struct jm_usage usage = jm_usage_from_rusage(&rusage);
    usage.cpu_wait_seconds = cpu_wait_seconds;
    usage.read_bytes = after.read_bytes - before.read_bytes - before.text_size;
    usage.written_bytes = after.written_bytes - before.written_bytes;
    usage.read_calls = after.read_calls - before.read_calls - 1;
    usage.write_calls = after.write_calls - before.write_calls;
    jm_usage_add(&run->reaped, &usage);
    run->reaped_peak_rss_bytes =
        fmax(run->reaped_peak_rss_bytes, 1024.0 * (double)rusage.ru_maxrss);
    return status;
}
