#include "intercept/mpi_timing.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "intercept/mpi_record.h"

#define WINDOW_NS 2e6
/* A mark that takes longer has lost the CPU. */
#define INTERRUPTED_NS 5e4

static int64_t thread_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * JM_NS_PER_SECOND + used.tv_nsec;
}

static long thread_sleeps(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : -1;
}

static void open_window(struct jm_timing *timing, struct jm_moment now, int64_t cpu_ns, long sleeps)
{
    struct jm_calls_thread *slot = timing->slot;
    double ns_per_tick = jm_ns_per_tick(now);
    atomic_store_explicit(&timing->body->header.ns_per_tick, ns_per_tick, memory_order_relaxed);
    atomic_store_explicit(&slot->mark_ticks, now.ticks, memory_order_relaxed);
    atomic_store_explicit(&slot->mark_ns, now.ns, memory_order_relaxed);
    atomic_store_explicit(&slot->mark_cpu_ns, cpu_ns, memory_order_relaxed);
    timing->next_mark = now.ticks + (uint64_t)(WINDOW_NS / ns_per_tick);
    timing->mark_ticks = now.ticks;
    timing->mark_cpu_ns = cpu_ns;
    timing->mark_sleeps = sleeps;
    timing->estimated_ticks = 0;
    for (size_t i = 0; i < JM_ACCOUNT_COUNT; i++)
        timing->mark_totals[i] = slot->ticks[i];
}

void jm_timing_start(struct jm_timing *timing)
{
    int64_t cpu_ns = thread_cpu_ns();
    struct jm_moment now = jm_moment_now();
    timing->slot->tid = (int32_t)syscall(SYS_gettid);
    jm_polls_start(&timing->polls, now.ticks, jm_ns_per_tick(now));
    open_window(timing, now, cpu_ns, -1);
}

void jm_timing_stop(struct jm_timing *timing)
{
    timing->slot->entered = 0;
    jm_timing_mark(timing);
}

static void add_estimate(struct jm_timing *timing, struct jm_calls_cell *cell, uint64_t ticks)
{
    jm_cell_add(cell, &cell->ticks, ticks);
    jm_add_alone(&timing->slot->ticks[JM_ACCOUNT_MPI], ticks);
    timing->estimated_ticks += ticks;
    timing->poll_cell = cell;
}

static uint64_t ticks_inside(const struct jm_timing *timing)
{
    return timing->slot->ticks[JM_ACCOUNT_MPI] + timing->slot->ticks[JM_ACCOUNT_FILE];
}

void jm_timing_add_sample(struct jm_timing *timing, struct jm_calls_cell *cell, uint64_t began,
                          uint64_t ended)
{
    add_estimate(timing, cell, jm_polls_sample(&timing->polls, began, ended, ticks_inside(timing)));
}

void jm_timing_end_spin(struct jm_timing *timing, struct jm_calls_cell *cell)
{
    uint64_t now = jm_ticks();
    add_estimate(timing, cell, jm_polls_end_spin(&timing->polls, now, ticks_inside(timing)));
    jm_timing_mark_if_due(timing, now);
}

static double least(double a, double b)
{
    return a < b ? a : b;
}

/* All in ticks. The estimate for polls that were not timed is of time on a CPU. If the thread never
 * slept, it lost the rest of the untimed time to other threads, and the polls bear their share. */
static void share_window(struct jm_timing *timing, double wall, double cpu, bool slept,
                         double ns_per_tick)
{
    struct jm_calls_thread *slot = timing->slot;
    double polls = (double)timing->estimated_ticks, polls_cpu = least(polls, cpu);
    double timed[JM_ACCOUNT_COUNT];
    for (size_t i = 0; i < JM_ACCOUNT_COUNT; i++)
        timed[i] = (double)(slot->ticks[i] - timing->mark_totals[i]);
    timed[JM_ACCOUNT_MPI] -= polls;

    double untimed = wall - timed[JM_ACCOUNT_MPI] - timed[JM_ACCOUNT_FILE];
    if (polls_cpu > 0 && !slept && untimed * polls_cpu / cpu > polls) {
        double stretched = untimed * polls_cpu / cpu;
        add_estimate(timing, timing->poll_cell, (uint64_t)(stretched - polls));
        polls = stretched;
    }
    double share = wall > polls ? least(1, (cpu - polls_cpu) / (wall - polls)) : 0;
    for (size_t i = 0; i < JM_ACCOUNT_COUNT; i++) {
        double used = share * timed[i] + (i == JM_ACCOUNT_MPI ? polls_cpu : 0);
        if (used > 0)
            jm_add_alone(&slot->cpu_ns[i], (uint64_t)(used * ns_per_tick));
    }
}

/* Reading the CPU clock makes the scheduler notice that the thread's turn is over, so on a busy CPU
 * most waits begin in a mark. Left alone they would have struck calls in proportion to their time,
 * so the latest call bears its account's share of the window. */
static void share_wait(struct jm_timing *timing, double wait, double wall)
{
    struct jm_calls_thread *slot = timing->slot;
    uint32_t index = slot->cell - 1;
    if (index >= JM_CALLS_MAX_CELLS || wall <= 0)
        return;
    struct jm_calls_cell *cell = &timing->body->cells[index];
    size_t account = cell->flags & JM_CELL_FILE ? JM_ACCOUNT_FILE : JM_ACCOUNT_MPI;
    double inside = (double)(slot->ticks[account] - timing->mark_totals[account]);
    uint64_t ticks = (uint64_t)(wait * least(1, inside / wall));
    jm_cell_add(cell, &cell->ticks, ticks);
    jm_add_alone(&slot->ticks[account], ticks);
}

uint64_t jm_timing_mark(struct jm_timing *timing)
{
    int saved_errno = errno;
    uint64_t before = jm_ticks(), inside = ticks_inside(timing);
    int64_t cpu_ns = thread_cpu_ns();
    long sleeps = timing->estimated_ticks ? thread_sleeps() : -1;
    struct jm_moment now = jm_moment_now();
    double ns_per_tick = jm_ns_per_tick(now);
    double wall = (double)jm_ticks_between(timing->mark_ticks, before);
    uint64_t wait = jm_ticks_between(before, now.ticks);

    share_window(timing, wall, (double)(cpu_ns - timing->mark_cpu_ns) / ns_per_tick,
                 sleeps < 0 || sleeps != timing->mark_sleeps, ns_per_tick);
    if ((double)wait * ns_per_tick > INTERRUPTED_NS)
        share_wait(timing, (double)wait, wall);
    jm_polls_overlook(&timing->polls, wait, ticks_inside(timing) - inside);
    open_window(timing, now, cpu_ns, sleeps);
    errno = saved_errno;
    return now.ticks;
}
