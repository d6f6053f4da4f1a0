#include "collect/process/member.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* How many reads pass between those that take no short cut. A sleeping process changes only by
 * losing pages or adopting orphans. */
#define SWEEP_PERIOD 8
#define SLEEPER_SWEEP_PERIOD 64

struct jm_member *jm_member_create(int32_t pid)
{
    struct jm_member *member = malloc(sizeof *member);
    if (!member)
        return NULL;
    *member = (struct jm_member){.pid = pid,
                                 .stale = true,
                                 .cpu_ns = -1,
                                 .own = jm_amounts_unknown(),
                                 .reaped = jm_amounts_unknown(),
                                 .peak_rss_bytes = NAN,
                                 .inherited_bytes = NAN,
                                 .since = NAN,
                                 .last_alive = NAN,
                                 .final_time = NAN};
    jm_threads_init(&member->threads);
    return member;
}

void jm_member_close(struct jm_member *member, struct jm_procfs *fs)
{
    jm_threads_free(&member->threads, fs);
    jm_procfs_close(fs, &member->stat_file);
    jm_procfs_close(fs, &member->io_file);
}

void jm_member_destroy(struct jm_member *member, struct jm_procfs *fs)
{
    if (!member)
        return;
    jm_member_close(member, fs);
    free(member->dues);
    free(member);
}

static union jm_amounts read_io(struct jm_member *member, struct jm_procfs *fs)
{
    union jm_amounts io = jm_amounts_unknown();
    if (jm_procfs_read(fs, (struct jm_proc_name){member->pid, 0, "io"}, &member->io_file) == 0) {
        io.usage.read_bytes = jm_procfs_value(fs, "rchar:");
        io.usage.written_bytes = jm_procfs_value(fs, "wchar:");
        io.usage.read_calls = jm_procfs_value(fs, "syscr:");
        io.usage.write_calls = jm_procfs_value(fs, "syscw:");
        io.usage.storage_read_bytes = jm_procfs_value(fs, "\nread_bytes:");
        io.usage.storage_written_bytes = jm_procfs_value(fs, "\nwrite_bytes:");
    }
    return io;
}

static union jm_amounts amounts_of_counts(const struct jm_procfs *fs, struct jm_stat_counts counts)
{
    struct jm_usage usage = jm_usage_unknown();
    usage.user_seconds = (double)counts.user_ticks * fs->tick_seconds;
    usage.system_seconds = (double)counts.system_ticks * fs->tick_seconds;
    usage.minor_faults = (double)counts.minor_faults;
    usage.major_faults = (double)counts.major_faults;
    return jm_amounts_of(&usage);
}

static void raise_total(union jm_amounts *total, const union jm_amounts *value,
                        union jm_amounts *rise)
{
    *rise = jm_amounts_excess(value, total);
    jm_amounts_raise(total, value);
}

static void take_counts(struct jm_member *member, const struct jm_procfs *fs,
                        const union jm_amounts *io, struct jm_member_change *change)
{
    union jm_amounts own = jm_amounts_unknown(), reaped = own;
    if (!member->hidden) {
        own = amounts_of_counts(fs, member->stat.own);
        reaped = amounts_of_counts(fs, member->stat.reaped);
    }
    if (member->cpu_ns >= 0)
        own.cpu_seconds = (double)member->cpu_ns * 1e-9;
    own.usage.cpu_wait_seconds = member->threads.wait_seconds;
    own.usage.voluntary_switches = member->threads.voluntary_switches;
    own.usage.involuntary_switches = member->threads.involuntary_switches;

    /* The kernel mixes reaped children's I/O with the parent's, so from the first child on, all
     * new I/O is booked as theirs. */
    if (member->stat.reaped.minor_faults == 0) {
        jm_amounts_add(&own, io);
    } else {
        union jm_amounts rest = jm_amounts_excess(io, &member->own);
        jm_amounts_add(&reaped, &rest);
    }
    raise_total(&member->own, &own, &change->own);
    raise_total(&member->reaped, &reaped, &change->reaped);
}

/* Returns 0, or -ESRCH if the process is gone. */
static int read_stat(struct jm_member *member, struct jm_procfs *fs)
{
    struct jm_stat stat;
    int rc = jm_stat_read(fs, member->pid, 0, &member->stat_file, &stat);
    if (rc == 0 && member->stat.start_ticks && stat.start_ticks != member->stat.start_ticks)
        return -ESRCH;
    if (rc == 0)
        member->stat = stat;
    member->hidden = rc < 0;
    if (rc != -ESRCH)
        return 0;
    /* With hidepid, a setuid program has a clock and no files. */
    bool listed = jm_procfs_read(fs, (struct jm_proc_name){member->pid, 0, "comm"}, NULL) == 0;
    return !listed && jm_procfs_cpu_ns(fs, member->pid) >= 0 ? 0 : -ESRCH;
}

static bool is_due(const struct jm_member *member, unsigned period)
{
    /* The pid spreads a large job's sweeps over the period. */
    return member->stale || (member->reads + (unsigned)member->pid) % period == 0;
}

int jm_member_read(struct jm_member *member, struct jm_procfs *fs, struct jm_member_change *change,
                   struct jm_pids *children)
{
    int64_t cpu_ns = jm_procfs_cpu_ns(fs, member->pid);
    if (cpu_ns >= 0 && cpu_ns < member->cpu_ns)
        return -ESRCH;
    member->reads++;
    member->moved = cpu_ns < 0 || cpu_ns != member->cpu_ns || member->stat.state == 'D' ||
                    is_due(member, SLEEPER_SWEEP_PERIOD);
    if (!member->moved)
        return 0;

    /* In this order, `stat` vouches that the others were this process's, and before any reaping. */
    union jm_amounts io = read_io(member, fs);
    if (read_stat(member, fs) < 0)
        return -ESRCH;
    member->cpu_ns = cpu_ns;
    member->blocked =
        !member->hidden && jm_state_is_blocked(fs, member->pid, 0, member->stat.state);

    double delay_before = member->threads.delay_seconds;
    struct jm_threads_request request = {member->pid, member->stat.threads, cpu_ns,
                                         is_due(member, SWEEP_PERIOD)};
    if (!member->hidden && jm_threads_update(&member->threads, fs, request, children) < 0)
        return -ENOMEM;
    member->stale = false;
    member->peak_rss_bytes = fmax(member->peak_rss_bytes, member->threads.peak_rss_bytes);
    change->delay_seconds = member->threads.delay_seconds - fmax(0, delay_before);
    take_counts(member, fs, &io, change);
    return 0;
}

struct jm_place jm_member_read_place(const struct jm_member *member, struct jm_procfs *fs)
{
    struct jm_place place = {0};
    if (jm_procfs_read_long(fs, (struct jm_proc_name){member->pid, 0, "environ"}, NULL) < 0)
        return place;
    char **env = NULL, **entry;
    size_t count = 0, at = 0;
    while ((entry = JM_ARRAY_PUSH(env, count)) && at < fs->text.size) {
        *entry = fs->text.data + at;
        at += strlen(*entry) + 1;
    }
    if (entry)
        place = jm_place_from_env(env);
    free((void *)env);
    return place;
}

union jm_amounts jm_member_total(const struct jm_member *member)
{
    union jm_amounts total = member->own;
    jm_amounts_add(&total, &member->reaped);
    return total;
}

bool jm_member_is_alive(const struct jm_member *member)
{
    /* A main thread that has ended is a zombie while the others run on. */
    return !member->gone_sample && (member->stat.state != 'Z' || member->stat.threads > 1);
}
