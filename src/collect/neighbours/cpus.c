#include "collect/neighbours/cpus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collect/process/stat.h"

#define MAX_THREADS 256
/* A thread with less CPU time than this share of its process's busiest is only a helper. */
#define HELPER_SHARE 0.05

/* The columns of a CPU's line in /proc/stat. */
enum {
    IDLE = 3,
    IOWAIT,
    STEAL = 7,
    COLUMN_COUNT
};

static void read_mask(struct jm_procfs *fs, int32_t pid, int32_t tid, struct jm_cpus *cpus)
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

static int count_of(const struct jm_cpus *cpus)
{
    int count = 0;
    for (size_t i = 0; i < JM_COUNT(cpus->words); i++)
        count += __builtin_popcountll(cpus->words[i]);
    return count;
}

/* A rank that binds itself after MPI_Init leaves the library's threads unbound. */
static void drop_helpers(struct jm_procfs *fs, int32_t pid, struct jm_pids *threads)
{
    double ticks[MAX_THREADS], most = 0;
    size_t count = threads->count;
    if (count < 2 || count > MAX_THREADS)
        return;
    for (size_t i = 0; i < count; i++) {
        struct jm_stat stat;
        bool known = jm_stat_read(fs, pid, threads->items[i], NULL, &stat) == 0;
        ticks[i] = known ? (double)(stat.own.user_ticks + stat.own.system_ticks) : 0;
        most = fmax(most, ticks[i]);
    }
    threads->count = 0;
    for (size_t i = 0; i < count; i++)
        if (ticks[i] >= HELPER_SHARE * most)
            threads->items[threads->count++] = threads->items[i];
}

bool jm_cpus_allowed(struct jm_procfs *fs, struct jm_pids pids, struct jm_cpus *out)
{
    struct jm_pids threads = {0};
    int fewest = JM_MAX_CPUS;
    *out = (struct jm_cpus){0};
    for (size_t i = 0; i < pids.count; i++) {
        threads.count = 0;
        jm_procfs_list(fs, (struct jm_proc_name){pids.items[i], 0, "task"}, MAX_THREADS, &threads);
        drop_helpers(fs, pids.items[i], &threads);
        for (size_t k = 0; k < threads.count; k++) {
            struct jm_cpus mask = {0};
            read_mask(fs, pids.items[i], threads.items[k], &mask);
            int count = count_of(&mask);
            fewest = count > 0 && count < fewest ? count : fewest;
            for (size_t word = 0; word < JM_COUNT(mask.words); word++)
                out->words[word] |= mask.words[word];
        }
    }
    free(threads.items);
    return fewest < count_of(out);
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
