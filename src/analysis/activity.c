#include "analysis/activity.h"

#include <math.h>

/* How far counters may be off at an interval's edge: /proc rounds user and system time down to
 * 10 ms each, and a running task's clock lags by a scheduler tick. */
#define GRAIN_SECONDS 0.03

/* Fewer looks than this say nothing about an interval. */
#define FEW_LOOKS 3

/* Less than this is a log's trickle, which the page cache absorbs. */
#define STORAGE_EVIDENCE_BYTES 65536.0
#define SLOWEST_STORAGE_BYTES_PER_SECOND 1e6

#define MAX_LINGER_SECONDS 30.0
#define USUAL_INTERVAL_SECONDS 1.0

static double clamp(double value, double low, double high)
{
    return fmax(low, fmin(value, high));
}

static double known(double value)
{
    return isnan(value) ? 0 : value;
}

static unsigned count_looks(struct jm_look_counts looks)
{
    return looks.runnable + looks.blocked + looks.asleep;
}

double jm_interval_off_cpu(const struct jm_interval *interval)
{
    return fmax(0, interval->alive - interval->cpu - known(interval->wait));
}

/* The balance may go below zero, so that the noise of few looks cancels rather than adds up. */
static double wait_by_probes(struct jm_activity_memory *memory, const struct jm_interval *interval)
{
    double runnable = interval->alive * interval->looks.runnable / count_looks(interval->looks);
    double counted = fmin(interval->alive, interval->cpu + interval->wait);
    double balance = memory->unexplained + runnable - counted;
    double wait = clamp(balance, 0, jm_interval_off_cpu(interval));
    memory->unexplained = clamp(balance - wait, -interval->alive, interval->alive);
    return wait;
}

static double wait_by_ratio(const struct jm_activity_memory *memory,
                            const struct jm_interval *interval)
{
    if (memory->seen_cpu <= 0)
        return 0;
    double wait = interval->unseen_cpu * memory->seen_wait / memory->seen_cpu;
    wait = fmax(0, wait - interval->unseen_wait);
    /* A shell's few wake-ups say little about its children, and a guess must not overrule the wait
     * that a process told at its end. Then it may only explain time off CPU. */
    bool weak = memory->seen_cpu < interval->unseen_cpu / 4 || interval->unseen_wait > 0;
    return weak ? fmin(wait, jm_interval_off_cpu(interval)) : wait;
}

/* A reaped process hands its CPU time to its parent, but takes its run-queue wait with it. */
static double lost_wait(struct jm_activity_memory *memory, const struct jm_interval *interval)
{
    if (isnan(interval->wait))
        return 0;
    memory->seen_cpu = memory->seen_cpu / 2 + interval->cpu - interval->unseen_cpu;
    memory->seen_wait = memory->seen_wait / 2 + interval->wait - interval->unseen_wait;
    if (interval->unseen_cpu <= 0)
        return 0;
    if (count_looks(interval->looks) >= FEW_LOOKS && jm_interval_off_cpu(interval) > 0)
        return wait_by_probes(memory, interval);
    return wait_by_ratio(memory, interval);
}

/* Demand beyond the interval is parallel work, unless it is small or one task made it. */
static double active_time(struct jm_activity_memory *memory, const struct jm_interval *interval,
                          double demand)
{
    double surplus = demand + memory->early - interval->alive;
    memory->early = 0;
    if (surplus <= 0)
        return interval->alive + surplus;
    if (!interval->serial && surplus > 2 * GRAIN_SECONDS) {
        /* A process's last CPU time may be reaped a sample after its life was booked. */
        bool is_tail = interval->alive < GRAIN_SECONDS && interval->unseen_cpu > 0;
        return interval->alive + (is_tail ? fmin(surplus, memory->last_slept) : 0);
    }
    double late = fmin(surplus, memory->slept);
    memory->early = fmin(surplus - late, GRAIN_SECONDS);
    return interval->alive + late;
}

static bool used_storage(const struct jm_interval *interval)
{
    return interval->storage_bytes >= STORAGE_EVIDENCE_BYTES * clamp(interval->alive, 0.25, 1);
}

/* The interval in which I/O began, before any probe. */
static double blocked_unprobed(const struct jm_activity_memory *memory,
                               const struct jm_interval *interval, double off_cpu)
{
    /* The wait began at an unknown point. The node's stall is a mean over its busy CPUs, so it
     * understates that of one task. */
    if (interval->ends_blocked)
        return fmax(off_cpu / 2, used_storage(interval) ? 2 * interval->node_stall : 0);
    if (!used_storage(interval))
        return 0;
    double stall = interval->node_stall;
    return fmin(isnan(stall) ? off_cpu * memory->blocked_share : stall,
                interval->storage_bytes / SLOWEST_STORAGE_BYTES_PER_SECOND);
}

static double blocked_by_states(struct jm_activity_memory *memory,
                                const struct jm_interval *interval, double off_cpu)
{
    struct jm_look_counts looks = interval->looks;
    unsigned off_looks = looks.blocked + looks.asleep;
    if (off_looks > 0) {
        memory->blocked_share = (double)looks.blocked / off_looks;
        return off_cpu * memory->blocked_share;
    }
    if (looks.runnable >= FEW_LOOKS && memory->blocked_share > 0 && used_storage(interval))
        return off_cpu * memory->blocked_share;
    return blocked_unprobed(memory, interval, off_cpu);
}

/* Delay accounting, too, is lost with the process. */
static bool needs_states(const struct jm_interval *interval)
{
    return isnan(interval->delay) || interval->unseen_cpu > 0;
}

void jm_activity_resume(struct jm_activity_memory *memory, struct jm_activity so_far)
{
    double slept = so_far.alive - so_far.running - known(so_far.waiting) - known(so_far.blocked);
    memory->last_slept = clamp(known(slept), 0, USUAL_INTERVAL_SECONDS);
}

struct jm_activity jm_activity_split(struct jm_activity_memory *memory,
                                     const struct jm_interval *interval)
{
    double wait = known(interval->wait) + lost_wait(memory, interval);
    double demand = interval->cpu + wait;
    double active = active_time(memory, interval, demand);
    double waiting = demand > 0 ? active * (wait / demand) : 0;

    double off_cpu = fmax(0, interval->alive - active);
    double blocked = known(interval->delay);
    if (needs_states(interval))
        blocked = fmax(blocked, blocked_by_states(memory, interval, off_cpu));
    blocked = fmin(blocked, off_cpu);

    /* Samples come close together at a job's end. */
    double earlier = interval->alive < GRAIN_SECONDS ? memory->last_slept : 0;
    memory->last_slept = fmax(0, earlier + interval->alive - active - blocked);
    memory->slept = fmax(0, memory->slept + interval->alive - active - blocked);
    return (struct jm_activity){.alive = interval->alive,
                                .running = active - waiting,
                                .waiting = isnan(interval->wait) ? NAN : waiting,
                                .blocked = blocked};
}

static bool has_reason_to_probe(const struct jm_interval *interval)
{
    if (jm_interval_off_cpu(interval) <= 0.05 * interval->alive || !needs_states(interval))
        return false;
    bool short_children = interval->unseen_cpu > fmax(0.05 * interval->alive, GRAIN_SECONDS);
    return short_children || used_storage(interval) || interval->ends_blocked ||
           interval->looks.blocked > 0;
}

bool jm_activity_needs_probes(struct jm_activity_memory *memory, const struct jm_interval *interval)
{
    if (!has_reason_to_probe(interval)) {
        if (memory->quiet > 0)
            memory->quiet += interval->alive;
        return memory->quiet < memory->linger;
    }
    /* Bursts that have come twice will come again, and may be over before a sample sees them. */
    if (memory->quiet > 0.5)
        memory->linger = memory->quiet < MAX_LINGER_SECONDS ? 2 * memory->quiet : 0;
    memory->quiet = 1e-9;
    return true;
}

struct jm_activity jm_activity_fit(struct jm_activity whole, double alive)
{
    double busy = whole.running + known(whole.waiting) + known(whole.blocked);
    double scale = busy > alive ? alive / busy : 1;
    return (struct jm_activity){alive, whole.running * scale, whole.waiting * scale,
                                whole.blocked * scale};
}

void jm_activity_add(struct jm_activity *into, struct jm_activity from)
{
    into->alive += from.alive;
    into->running += from.running;
    into->waiting = jm_add_known(into->waiting, from.waiting);
    into->blocked = jm_add_known(into->blocked, from.blocked);
}
