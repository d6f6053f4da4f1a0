#include "collect/process/threads.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "collect/process/stat.h"
#include "job/usage.h"

void jm_threads_init(struct jm_threads *threads)
{
    *threads = (struct jm_threads){.wait_seconds = NAN,
                                   .main_wait_seconds = NAN,
                                   .delay_seconds = NAN,
                                   .voluntary_switches = NAN,
                                   .involuntary_switches = NAN,
                                   .peak_rss_bytes = NAN};
}

static void close_thread(struct jm_thread *thread, struct jm_procfs *fs)
{
    jm_procfs_close(fs, &thread->schedstat_file);
    jm_procfs_close(fs, &thread->children_file);
    jm_procfs_close(fs, &thread->stat_file);
}

void jm_threads_free(struct jm_threads *threads, struct jm_procfs *fs)
{
    for (size_t i = 0; i < threads->count; i++)
        close_thread(&threads->items[i], fs);
    free(threads->items);
    threads->items = NULL;
    threads->count = threads->moved_count = 0;
}

/* `tids` is sorted, and not empty. */
static int replace_list(struct jm_threads *threads, struct jm_procfs *fs, struct jm_pids tids)
{
    struct jm_thread *items = calloc(tids.count, sizeof *items);
    if (!items)
        return -ENOMEM;
    for (size_t i = 0; i < tids.count; i++)
        items[i].tid = tids.items[i];
    for (size_t i = 0, at = 0; i < threads->count; i++) {
        while (at < tids.count && items[at].tid < threads->items[i].tid)
            at++;
        if (at < tids.count && items[at].tid == threads->items[i].tid)
            items[at] = threads->items[i];
        else
            close_thread(&threads->items[i], fs);
    }
    free(threads->items);
    threads->items = items;
    threads->count = tids.count;
    return 0;
}

static int relist(struct jm_threads *threads, struct jm_procfs *fs,
                  struct jm_threads_request request)
{
    if (request.count <= 1)
        return replace_list(threads, fs, (struct jm_pids){&request.pid, 1});
    struct jm_pids tids = {0};
    int rc = jm_procfs_list(fs, (struct jm_proc_name){request.pid, 0, "task"}, SIZE_MAX, &tids);
    if (rc == 0 && tids.count > 0) {
        jm_pids_sort(tids);
        rc = replace_list(threads, fs, tids);
    }
    free(tids.items);
    return rc == -ENOMEM ? rc : 0;
}

/* Adds a counter's rise to a sum. */
static void advance(double *sum, uint64_t *last, uint64_t value, double unit)
{
    *sum = jm_add_known(*sum, value > *last ? (double)(value - *last) * unit : 0);
    *last = value;
}

/* False if the thread is gone. */
static bool read_times(struct jm_threads *threads, struct jm_procfs *fs, int32_t pid,
                       struct jm_thread *thread)
{
    if (!fs->has_schedstat) {
        thread->moved = true;
        return true;
    }
    struct jm_proc_name name = {pid, thread->tid, "schedstat"};
    int rc = jm_procfs_read(fs, name, &thread->schedstat_file);
    const char *at = jm_buffer_text(&fs->text);
    uint64_t run_ns, wait_ns;
    /* A kernel that does not count writes zeroes. */
    if (rc < 0 || !jm_procfs_number(&at, &run_ns) || !jm_procfs_number(&at, &wait_ns) ||
        (run_ns == 0 && wait_ns == 0)) {
        thread->moved = true;
        return rc != -ESRCH;
    }
    thread->moved |= run_ns != thread->run_ns;
    thread->run_ns = run_ns;
    advance(&threads->wait_seconds, &thread->wait_ns, wait_ns, 1e-9);
    if (thread->tid == pid)
        threads->main_wait_seconds = (double)wait_ns * 1e-9;
    return true;
}

static int64_t other_time(const struct jm_threads *threads, int64_t cpu_ns)
{
    uint64_t other_ns = (uint64_t)cpu_ns;
    for (size_t i = 0; i < threads->count; i++)
        other_ns -= threads->items[i].run_ns;
    return (int64_t)other_ns;
}

/* Reads the threads that ran last time. True if they explain all of the process's CPU time, so
 * that the others, of which there may be thousands, have slept. */
static bool read_busy(struct jm_threads *threads, struct jm_procfs *fs,
                      struct jm_threads_request request)
{
    bool all_there = true;
    for (size_t i = 0; i < threads->count; i++) {
        struct jm_thread *thread = &threads->items[i];
        if (thread->moved) {
            thread->moved = false;
            all_there &= read_times(threads, fs, request.pid, thread);
        }
    }
    return all_there && request.cpu_ns >= 0 &&
           other_time(threads, request.cpu_ns) <= threads->other_ns;
}

/* False if a thread is gone. */
static bool read_all(struct jm_threads *threads, struct jm_procfs *fs,
                     struct jm_threads_request request)
{
    bool all_there = true;
    for (size_t i = 0; i < threads->count; i++)
        all_there &= read_times(threads, fs, request.pid, &threads->items[i]);
    threads->other_ns = other_time(threads, request.cpu_ns);
    return all_there;
}

static void read_status(struct jm_threads *threads, struct jm_procfs *fs, int32_t pid,
                        struct jm_thread *thread)
{
    if (jm_procfs_read(fs, (struct jm_proc_name){pid, thread->tid, "status"}, NULL) < 0)
        return;
    thread->unswept = false;
    threads->peak_rss_bytes = fmax(threads->peak_rss_bytes, 1024 * jm_procfs_value(fs, "\nVmHWM:"));
    double voluntary = jm_procfs_value(fs, "\nvoluntary_ctxt_switches:");
    double involuntary = jm_procfs_value(fs, "\nnonvoluntary_ctxt_switches:");
    if (!(voluntary + involuntary < (double)INT64_MAX))
        return;
    advance(&threads->voluntary_switches, &thread->voluntary_switches, (uint64_t)voluntary, 1);
    advance(&threads->involuntary_switches, &thread->involuntary_switches, (uint64_t)involuntary,
            1);
}

static void read_delay(struct jm_threads *threads, struct jm_procfs *fs, int32_t pid,
                       struct jm_thread *thread)
{
    struct jm_stat stat;
    if (jm_stat_read(fs, pid, thread->tid, &thread->stat_file, &stat) == 0)
        advance(&threads->delay_seconds, &thread->delay_ticks, stat.delay_ticks, fs->tick_seconds);
}

int jm_threads_update(struct jm_threads *threads, struct jm_procfs *fs,
                      struct jm_threads_request request, struct jm_pids *children)
{
    bool changed = request.count != threads->count;
    bool explained = read_busy(threads, fs, request);
    if (!changed && (request.sweep || !explained))
        changed = !read_all(threads, fs, request) || (!fs->has_schedstat && request.count > 1);
    if (changed) {
        if (relist(threads, fs, request) < 0)
            return -ENOMEM;
        read_all(threads, fs, request);
    }

    threads->moved_count = 0;
    for (size_t i = 0; i < threads->count; i++) {
        struct jm_thread *thread = &threads->items[i];
        threads->moved_count += thread->moved;
        thread->unswept |= thread->moved;
        if (thread->moved && fs->has_delays)
            read_delay(threads, fs, request.pid, thread);
        /* The main thread also inherits the children of threads that end. */
        bool may_have_new =
            thread->moved || ((changed || request.sweep) && thread->tid == request.pid);
        if (may_have_new && fs->has_children &&
            jm_procfs_children(fs, request.pid, thread->tid, &thread->children_file, children) ==
                -ENOMEM)
            return -ENOMEM;
        if (request.sweep && thread->unswept)
            read_status(threads, fs, request.pid, thread);
    }
    return 0;
}
