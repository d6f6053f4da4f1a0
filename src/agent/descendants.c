#include "agent/descendants.h"

#include <signal.h>
#include <stdlib.h>

#include "base/array.h"
#include "collect/process/forest.h"

struct process {
    int32_t pid, parent_pid;
    bool is_below;
};

static int by_pid(const void *left, const void *right)
{
    int32_t a = ((const struct process *)left)->pid, b = ((const struct process *)right)->pid;
    return (a > b) - (a < b);
}

static size_t list_processes(struct jm_procfs *fs, struct process **out)
{
    struct jm_pids pids = {0};
    size_t count = 0;
    jm_procfs_list(fs, (struct jm_proc_name){.name = ""}, SIZE_MAX, &pids);
    jm_pids_sort(pids);
    for (size_t i = 0; i < pids.count; i++) {
        struct jm_stat stat;
        if (jm_stat_read(fs, pids.items[i], 0, NULL, &stat) == 0 && !jm_is_helper_name(stat.name) &&
            JM_ARRAY_PUSH(*out, count))
            (*out)[count - 1] = (struct process){pids.items[i], .parent_pid = stat.parent_pid};
    }
    free(pids.items);
    return count;
}

void jm_signal_descendants(int signal)
{
    struct jm_procfs fs;
    jm_procfs_init(&fs, "/proc");
    struct process *all = NULL;
    /* Another namespace's /proc would give numbers that mean other processes here. */
    size_t count = fs.has_clocks ? list_processes(&fs, &all) : 0;
    int32_t self = jm_process_self().pid;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++) {
            const struct process *parent = bsearch(&(struct process){.pid = all[i].parent_pid}, all,
                                                   count, sizeof *all, by_pid);
            if (all[i].is_below || (all[i].parent_pid != self && !(parent && parent->is_below)))
                continue;
            grew = all[i].is_below = true;
            kill(all[i].pid, signal);
            kill(all[i].pid, SIGCONT);
        }
    }
    free(all);
    jm_procfs_free(&fs);
}
