#include "support/fake_job.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "support/testing.h"

/* Shifts the fake clock by the time that this machine was suspended, as a start time is. */
static int64_t now_ns(const struct fake_job *job)
{
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    int64_t suspended = boot.tv_sec * JM_NS_PER_SECOND + boot.tv_nsec - jm_monotonic_ns();
    return (int64_t)job->ticks * 10 * JM_NS_PER_MS - (suspended > JM_NS_PER_SECOND ? suspended : 0);
}

static double now(const struct fake_job *job)
{
    return (double)now_ns(job) / 1e9;
}

int fake_job_setup(void **state)
{
    struct fake_job *job = calloc(1, sizeof *job);
    if (!job || scratch_setup(state) != 0) {
        free(job);
        return -1;
    }
    job->dir = *state;
    job->lists_children = true;
    job->ticks = 10000000000;
    fake_spawn(job, FAKE_SUPERVISOR, 1, "")->name = "jobmeter";
    jm_profile_init(&job->profile);
    jm_profile_run(&job->profile, fake_id(job, FAKE_SUPERVISOR))->start_time = now(job);
    *state = job;
    return 0;
}

int fake_job_teardown(void **state)
{
    struct fake_job *job = *state;
    *state = job->dir;
    jm_tracker_destroy(job->tracker);
    jm_profile_free(&job->profile);
    free(job);
    return scratch_teardown(state);
}

struct jm_process_id fake_id(const struct fake_job *job, int pid)
{
    const struct fake_process *process = &job->processes[pid];
    return (struct jm_process_id){jm_process_self().space, process->start_ticks, pid,
                                  process->parent};
}

struct fake_process *fake_spawn(struct fake_job *job, int pid, int parent, const char *env)
{
    job->processes[pid] = (struct fake_process){.state = 'S',
                                                .parent = parent,
                                                .name = "a) R (b",
                                                .env = env,
                                                .wchan = "io_schedule",
                                                .start_ticks = job->ticks,
                                                .own.faults = 1};
    job->processes[parent].forks++;
    return &job->processes[pid];
}

static void add_counts(struct fake_counts *into, struct fake_counts from)
{
    into->cpu_ticks += from.cpu_ticks;
    into->faults += from.faults;
    into->written_bytes += from.written_bytes;
    into->switches += from.switches;
}

void fake_work(struct fake_job *job, int pid, long ticks)
{
    add_counts(&job->processes[pid].own, (struct fake_counts){ticks, ticks, 1000 * ticks, ticks});
}

static struct jm_usage usage_of(struct fake_counts counts)
{
    struct jm_usage usage = jm_usage_unknown();
    usage.user_seconds = (double)counts.cpu_ticks / 100;
    usage.system_seconds = 0;
    usage.minor_faults = (double)counts.faults;
    usage.written_bytes = (double)counts.written_bytes;
    usage.voluntary_switches = (double)counts.switches;
    return usage;
}

static struct fake_counts total_of(const struct fake_process *process)
{
    struct fake_counts total = process->own;
    add_counts(&total, process->reaped);
    return total;
}

/* Writes over the old bytes: ext4 flushes a file that was emptied or replaced, which is slow. */
static void overwrite(const struct fake_job *job, const char *name, const char *bytes, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", job->dir, name);
    if (access(path, F_OK) < 0)
        put_file(job->dir, name, "");
    int fd = open(path, O_WRONLY);
    assert_int_equal(jm_write_all(fd, bytes, size), 0);
    assert_int_equal(ftruncate(fd, (off_t)size), 0);
    close(fd);
}

static void put(const struct fake_job *job, int pid, bool of_task, const char *name,
                const char *text)
{
    char path[64];
    if (of_task)
        snprintf(path, sizeof path, "%d/task/%d/%s", pid, pid, name);
    else
        snprintf(path, sizeof path, "%d/%s", pid, name);
    overwrite(job, path, text, strlen(text));
}

static void put_stat(const struct fake_job *job, int pid)
{
    const struct fake_process *p = &job->processes[pid];
    char text[512];
    snprintf(text, sizeof text,
             "%d (%s) %c %d 1 1 0 -1 %d %ld %ld 0 0 %ld 0 %ld 0 20 -5 1 0 %llu 0 %ld "
             "18446744073709551615 1 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 %ld 0 0 0 0 0 0 0 0 %zu 0\n",
             pid, p->name, p->state, p->parent, p->forked ? 0x40 : 0, p->own.faults,
             p->reaped.faults, p->own.cpu_ticks, p->reaped.cpu_ticks,
             (unsigned long long)p->start_ticks, p->rss_pages, p->delay_ticks,
             p->env ? strlen(p->env) : 0);
    put(job, pid, false, "stat", text);
    put(job, pid, true, "stat", text);
}

void fake_vanish(struct fake_job *job, int pid)
{
    /* A file that is kept open cannot be made to fail; this is what it shows a moment before. */
    job->processes[pid].state = 'X';
    put_stat(job, pid);
    job->processes[pid].state = 0;
    for (int child = 0; child < FAKE_MAX_PID; child++)
        if (job->processes[child].state && job->processes[child].parent == pid)
            job->processes[child].parent = FAKE_SUPERVISOR;
}

void fake_exit(struct fake_job *job, int pid)
{
    const struct fake_process *process = &job->processes[pid];
    struct fake_process *parent = &job->processes[process->parent];
    add_counts(&parent->reaped, total_of(process));
    if (process->parent == FAKE_SUPERVISOR) {
        parent->wait_ticks += process->wait_ticks;
        job->profile.runs[0].reaped = usage_of(parent->reaped);
        job->profile.runs[0].reaped.cpu_wait_seconds = (double)parent->wait_ticks / 100;
    }
    fake_vanish(job, pid);
}

void fake_sight(struct fake_job *job, int pid, int rank, bool final)
{
    size_t i = 0;
    while (i < job->sighting_count && job->sightings[i].process.pid != pid)
        i++;
    job->sighting_count += i == job->sighting_count;
    job->sightings[i] = (struct jm_sighting){.process = fake_id(job, pid),
                                             .place = {JM_LAUNCHER_MPI, rank, 2},
                                             .usage_ns = final ? now_ns(job) : 0,
                                             .usage = usage_of(total_of(&job->processes[pid])),
                                             .peak_rss_bytes = 1e6};
}

void fake_end_run(struct fake_job *job)
{
    job->profile.runs[0].end = JM_RUN_EXITED;
    job->profile.runs[0].end_time = now(job);
}

static void put_environment(const struct fake_job *job, int pid)
{
    char name[32], text[256];
    size_t length = (size_t)snprintf(text, sizeof text, "%s ", job->processes[pid].env);
    for (size_t i = 0; i < length; i++)
        if (text[i] == ' ')
            text[i] = '\0';
    snprintf(name, sizeof name, "%d/environ", pid);
    overwrite(job, name, text, length);
}

static void put_process(const struct fake_job *job, int pid)
{
    const struct fake_process *p = &job->processes[pid];
    char text[4 * FAKE_MAX_PID + 2] = " ";
    for (int child = 0, length = 0; child < FAKE_MAX_PID; child++)
        if (job->processes[child].state && job->processes[child].parent == pid)
            length += snprintf(text + length, sizeof text - (size_t)length, "%d ", child);
    if (job->lists_children)
        put(job, pid, true, "children", text);
    put_stat(job, pid);
    snprintf(text, sizeof text, "%ld %ld 1\n", p->own.cpu_ticks * 10000000 + p->forks + 1,
             p->wait_ticks * 10000000);
    put(job, pid, true, "schedstat", text);
    snprintf(text, sizeof text,
             "Name:\tx\nvoluntary_ctxt_switches:\t%ld\nnonvoluntary_ctxt_switches:\t0\n",
             p->own.switches);
    put(job, pid, true, "status", text);
    long written = total_of(p).written_bytes;
    snprintf(text, sizeof text, "rchar: 0\nwchar: %ld\nread_bytes: 0\nwrite_bytes: 0\n", written);
    if (!p->secret)
        put(job, pid, false, "io", text);
    if (p->state == 'D') {
        put(job, pid, false, "wchan", p->wchan);
        put(job, pid, true, "wchan", p->wchan);
    }
    if (p->env)
        put_environment(job, pid);
}

static void pass(struct fake_job *job, unsigned ticks)
{
    job->ticks += ticks;
    for (int pid = 0; pid < FAKE_MAX_PID; pid++)
        if (job->processes[pid].state)
            put_process(job, pid);
}

static void note_program(void *context, int32_t pid, const char *name, struct jm_place place)
{
    struct fake_job *job = context;
    size_t length = strlen(job->programs);
    snprintf(job->programs + length, sizeof job->programs - length, "%d %s %d;", pid, name,
             place.rank);
}

void fake_sample(struct fake_job *job, unsigned ticks)
{
    pass(job, ticks);
    if (!job->tracker) {
        put_file(job->dir, "thread-self/schedstat", "");
        if (job->lists_children)
            put_file(job->dir, "thread-self/children", "");
        assert_int_equal(
            jm_tracker_create((struct jm_roots){job->dir, job->dir}, (struct jm_steady_clock){0},
                              (struct jm_tracker_hooks){note_program, job}, &job->tracker),
            0);
    }
    assert_int_equal(jm_tracker_sample(job->tracker, now_ns(job), job->sightings,
                                       job->sighting_count, &job->profile),
                     0);
    job->profile.beat_time = now(job);
}

void fake_probe(struct fake_job *job, unsigned ticks)
{
    pass(job, ticks);
    jm_tracker_probe(job->tracker, now_ns(job));
}

void fake_takeover(struct fake_job *job)
{
    jm_tracker_destroy(job->tracker);
    job->tracker = NULL;
}

const struct jm_rank *fake_rank(const struct fake_job *job, int launcher, int rank)
{
    for (size_t i = 0; i < job->profile.rank_count; i++)
        if (jm_place_equal(job->profile.ranks[i].place, (struct jm_place){launcher, rank, 0}))
            return &job->profile.ranks[i];
    fail_msg("no rank %d of launcher %d", rank, launcher);
    abort();
}
