#include "collect/neighbours/cpus.h"

#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 256

/* The columns of a CPU's line in /proc/stat. */
enum {
    IDLE = 3,
    IOWAIT,
    STEAL = 7,
    COLUMN_COUNT
};

static void add_thread(struct jm_procfs *fs, int32_t pid, int32_t tid, struct jm_cpus *cpus)
{
    static const char key[] = "Cpus_allowed_list:";
    if (jm_procfs_read(fs, (struct jm_proc_name){pid, tid, "status"}, NULL) < 0)
        return;
    const char *at = strstr(jm_buffer_text(&fs->text), key);
    if (!at)
        return;
    at += strlen(key);
    for (uint64_t first, last; jm_procfs_number(&at, &first); at += *at == ',') {
        last = first;
        if (*at == '-' && (at++, !jm_procfs_number(&at, &last)))
            return;
        for (uint64_t cpu = first; cpu <= last && cpu < JM_MAX_CPUS; cpu++)
            cpus->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
    }
}

void jm_cpus_allowed(struct jm_procfs *fs, struct jm_pids pids, struct jm_cpus *out)
{
    struct jm_pids threads = {0};
    *out = (struct jm_cpus){0};
    for (size_t i = 0; i < pids.count; i++) {
        threads.count = 0;
        jm_procfs_list(fs, (struct jm_proc_name){pids.items[i], 0, "task"}, MAX_THREADS, &threads);
        for (size_t k = 0; k < threads.count; k++)
            add_thread(fs, pids.items[i], threads.items[k], out);
    }
    free(threads.items);
}

bool jm_cpus_times(struct jm_procfs *fs, const struct jm_cpus *cpus, struct jm_cpu_times *out)
{
    static const char start[] = "\ncpu";
    *out = (struct jm_cpu_times){0};
    if (jm_procfs_read_long(fs, (struct jm_proc_name){.name = "stat"}, NULL) < 0)
        return false;
    for (const char *at = jm_buffer_text(&fs->text); (at = strstr(at, start));) {
        uint64_t cpu, ticks[COLUMN_COUNT];
        at += strlen(start);
        if (!jm_procfs_number(&at, &cpu) || !jm_cpus_has(cpus, cpu))
            continue;
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            if (!jm_procfs_number(&at, &ticks[i]))
                return false;
        out->count++;
        out->idle_seconds += ((double)ticks[IDLE] + (double)ticks[IOWAIT]) * fs->tick_seconds;
        out->stolen_seconds += (double)ticks[STEAL] * fs->tick_seconds;
    }
    return out->count > 0;
}
