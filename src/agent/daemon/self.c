/* The daemon's series about its own process. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent/daemon/daemon.h"
#include "base/clock.h"
#include "base/file.h"

void jm_describe(struct jm_series_set *into, const char *key, const char *help, double value)
{
    static const char suffix[] = "_total";
    size_t length = strcspn(key, "{"), suffix_length = sizeof suffix - 1;
    bool counter =
        length > suffix_length && memcmp(key + length - suffix_length, suffix, suffix_length) == 0;
    struct jm_series *series =
        isnan(value) ? NULL : jm_series_get(into, counter ? JM_COUNTER : JM_GAUGE, key, help);
    if (series && counter)
        series->total = value;
    else if (series)
        jm_gauge_observe(&series->gauge, value, jm_unix_seconds());
}

static void describe_queue(void *context, struct jm_queue_state state)
{
    const struct {
        const char *name, *help;
        double value;
    } rows[] = {
        {"tasks", "Tasks that wait for a worker or are at work.", (double)state.tasks},
        {"busy_seconds", "How long a worker has been at its present task.",
         (double)state.busy_ns / 1e9},
        {"refused_total", "Tasks that found a worker's queue full.", (double)state.refused},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        char key[128];
        snprintf(key, sizeof key, "jobmeter_daemon_queue_%s{queue=\"%s\"}", rows[i].name,
                 state.name);
        jm_describe(context, key, rows[i].help, rows[i].value);
    }
}

static double resident_bytes(void)
{
    char text[128];
    const char *pages =
        jm_read_text("/proc/self", "statm", text, sizeof text, NULL) > 0 ? strchr(text, ' ') : NULL;
    return pages ? strtod(pages, NULL) * (double)sysconf(_SC_PAGESIZE) : NAN;
}

static double cpu_seconds(void)
{
    struct timespec used;
    return clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) < 0
               ? NAN
               : (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    jm_describe(into, "jobmeter_daemon_build_info{version=\"" JM_VERSION "\"}",
                "The daemon's version.", 1);
    jm_describe(into, "jobmeter_daemon_start_time_seconds", "When the daemon started.",
                daemon->start_time);
    jm_describe(into, "jobmeter_daemon_cpu_seconds_total", "CPU time that the daemon has used.",
                cpu_seconds());
    jm_describe(into, "jobmeter_daemon_resident_bytes", "The daemon's resident memory.",
                resident_bytes());
    jm_describe(into, "jobmeter_daemon_tick_seconds_total",
                "Time that the loop has spent on its periodic work.", daemon->tick_seconds);
    jm_describe(into, "jobmeter_daemon_late_ticks_total", "Periods that ran into the next.",
                (double)daemon->late_ticks);
    jm_describe(into, "jobmeter_daemon_last_reload_successful",
                "0 if the last SIGHUP found a mistake in the settings.", !daemon->reload_failed);
    jm_queue_each(describe_queue, into);
}

const struct jm_service jm_service_self = {.describe = describe};
