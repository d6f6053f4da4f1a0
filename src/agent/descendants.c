#include "agent/descendants.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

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

/* Parents come first. */
static struct jm_pids find_descendants(void)
{
    struct jm_procfs fs;
    jm_procfs_init(&fs, "/proc");
    struct process *all = NULL;
    /* Another namespace's /proc would give numbers that mean other processes here. */
    size_t count = fs.has_clocks ? list_processes(&fs, &all) : 0;
    int32_t self = jm_process_self().pid;
    struct jm_pids found = {0};
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++) {
            const struct process *parent = bsearch(&(struct process){.pid = all[i].parent_pid}, all,
                                                   count, sizeof *all, by_pid);
            if (all[i].is_below || (all[i].parent_pid != self && !(parent && parent->is_below)))
                continue;
            grew = all[i].is_below = true;
            if (JM_ARRAY_PUSH(found.items, found.count))
                found.items[found.count - 1] = all[i].pid;
        }
    }
    free(all);
    jm_procfs_free(&fs);
    return found;
}

static void signal_all(struct jm_pids pids, int signal)
{
    for (size_t i = 0; i < pids.count; i++) {
        kill(pids.items[i], signal);
        kill(pids.items[i], SIGCONT);
    }
}

void jm_signal_descendants(int signal)
{
    struct jm_pids pids = find_descendants();
    signal_all(pids, signal);
    free(pids.items);
}

/* Often, so that no number is kept until another process has it. */
static void wait_for_ends(struct jm_pids *pids, int64_t deadline_ns)
{
    while (pids->count && jm_monotonic_ns() < deadline_ns) {
        poll(NULL, 0, 20);
        struct jm_process_id id;
        for (size_t i = pids->count; i-- > 0;)
            if (jm_process_find(pids->items[i], &id) < 0)
                pids->items[i] = pids->items[--pids->count];
    }
}

void jm_end_descendants_at(int64_t term_ns, int64_t kill_ns)
{
    struct jm_pids pids = find_descendants();
    pid_t child = fork();
    if (child == 0) {
        wait_for_ends(&pids, term_ns);
        signal_all(pids, SIGTERM);
        wait_for_ends(&pids, kill_ns);
    }
    if (child <= 0)
        signal_all(pids, SIGKILL);
    if (child == 0)
        _exit(0);
    free(pids.items);
}
