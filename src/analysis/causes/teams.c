/* Each rank's work and wait, from the MPI wrapper or the PyTorch hooks. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/causes/lateness.h"
#include "analysis/names.h"
#include "base/array.h"
#include "base/text.h"

/* Until then, a running job's shares are those of its start-up. */
#define SHORTEST_LIVE_SECONDS 3.0
/* A rank 0 that works less than this share of the others only hands out work. */
#define COORDINATOR_SHARE 0.1
/* Ranks that queue for CPUs make each other wait whatever their work. */
#define MAX_CPU_WAIT_SHARE 0.1
/* So many ranks' waits for a CPU may come one after another. Those of more ranks overlap. */
#define CPU_WAITS_IN_TURN 4
/* A longer wait for each turn on a CPU is for the end of another's time slice. */
#define YIELDED_SECONDS 0.0005
/* Jitter costs every synchronised job some of its time. */
#define MIN_MOVING_SHARE 0.12

/* No sound network is slower than these. Latency is for each halving of the ranks. */
static const struct link {
    double latency_seconds, bytes_per_second;
} shared_memory = {20e-6, 500e6}, ethernet = {100e-6, 50e6};

struct muster {
    struct jm_working_rank *workers;
    size_t count;
    double least_held;  /* Of the steps: see jm_step_time. */
    double most_queued; /* That any rank waited for a CPU behind ranks that did not yield it. */
    bool lacks_waits, failed;
};

static void enlist(struct muster *muster, struct jm_working_rank worker)
{
    if (!isfinite(worker.work + worker.wait) || worker.work < 0 || worker.wait < 0)
        return;
    struct jm_working_rank *slot = JM_ARRAY_PUSH(muster->workers, muster->count);
    if (slot)
        *slot = worker;
    muster->failed |= !slot;
}

static void enlist_stepper(struct muster *muster, int32_t rank, const char *host,
                           struct jm_step_time steps, const struct jm_rank_total *total)
{
    if (!(steps.compute > 0))
        return;
    muster->lacks_waits |= isnan(steps.wait);
    double busy = steps.compute + fmax(steps.data, 0), cpu_wait = 0;
    if (total && total->activity.waiting > 0)
        cpu_wait = busy * total->activity.waiting /
                   fmax(total->activity.alive - steps.wait, total->activity.waiting);
    muster->least_held = fmin(muster->least_held, fmax(steps.held, 0));
    enlist(muster, (struct jm_working_rank){rank, host, busy - cpu_wait, steps.wait, cpu_wait});
}

static void enlist_launch(struct muster *muster, const struct jm_job_launch *launch, bool in_steps)
{
    for (size_t i = 0; i < launch->part_count; i++) {
        const struct jm_job_part *part = &launch->parts[i];
        if (part->silent || part->ranks.sum.launcher != launch->ranks.launcher)
            continue;
        for (size_t k = 0; k < part->ranks.each_count; k++) {
            const struct jm_rank_total *rank = &part->ranks.each[k];
            double cpu_wait = rank->time.seconds[JM_USE_CPU_WAIT];
            double work = fmax(0, rank->activity.alive - rank->mpi_seconds - cpu_wait);
            if (!in_steps &&
                !(rank->activity.waiting <= YIELDED_SECONDS * rank->usage.involuntary_switches))
                muster->most_queued = fmax(muster->most_queued, rank->activity.waiting);
            if (in_steps)
                enlist_stepper(muster, rank->rank, part->host, rank->steps, rank);
            else if (rank->mpi_seconds > 0 && rank->activity.alive > 0)
                enlist(muster, (struct jm_working_rank){rank->rank, part->host, work,
                                                        rank->mpi_seconds, cpu_wait});
        }
    }
}

static int by_rank(const void *key, const void *item)
{
    int32_t a = *(const int32_t *)key, b = ((const struct jm_rank_total *)item)->rank;
    return (a > b) - (a < b);
}

/* For ranks that no launcher named, and at a tree's root, where parts come without their series. */
static void enlist_job(struct muster *muster, const struct jm_job *job)
{
    const char *only_host = job->part_count > 0 ? job->parts[0].host : NULL;
    for (size_t i = 0; i < job->part_count; i++)
        only_host = job->parts[i].host == only_host ? only_host : NULL;
    for (size_t i = 0; i < job->series.count; i++) {
        int32_t rank = jm_step_series_rank(job->series.items[i]);
        if (rank < 0)
            continue;
        const struct jm_rank_total *total =
            job->launch_count == 1 && job->rank_count > 1
                ? bsearch(&rank, job->ranks, job->rank_count, sizeof *total, by_rank)
                : NULL;
        enlist_stepper(muster, rank, total ? total->host : only_host,
                       jm_step_time_of(&job->series, rank), total);
    }
}

static double span_of(const struct jm_working_rank *worker)
{
    return worker->work + worker->wait + worker->cpu_wait;
}

/* Hosts are read at different moments, so it is their shares that compare. False if they are too
 * far apart for that. */
static bool align(struct muster *muster, double shortest)
{
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < muster->count; i++) {
        least = fmin(least, span_of(&muster->workers[i]));
        most = fmax(most, span_of(&muster->workers[i]));
    }
    if (least <= shortest || least < most / 2)
        return false;
    for (size_t i = 0; i < muster->count; i++) {
        struct jm_working_rank *worker = &muster->workers[i];
        double factor = least / span_of(worker);
        worker->work *= factor;
        worker->wait *= factor;
        worker->cpu_wait *= factor;
    }
    return true;
}

static bool is_setting_up(const char *function)
{
    static const char *const starts[] = {"MPI_Init",       "MPI_Finalize",    "MPI_Abort",
                                         "MPI_Comm_spawn", "MPI_Comm_accept", "MPI_Comm_connect"};
    for (size_t i = 0; i < JM_COUNT(starts); i++)
        if (jm_starts_with(function, starts[i]))
            return true;
    return false;
}

/* The most that the mean rank's calls would take if no rank were ever late. */
static double transfer_seconds(const struct jm_job_launch *launch, size_t ranks)
{
    struct link link = launch->part_count > 1 ? ethernet : shared_memory;
    double seconds = 0, latency = link.latency_seconds * log2((double)ranks);
    for (size_t i = 0; i < launch->functions.count; i++) {
        const struct jm_call *call = &launch->functions.items[i];
        if (jm_starts_with(call->name, "MPI_File_"))
            continue;
        seconds += is_setting_up(call->name) ? call->seconds
                                             : fmin(call->seconds, call->calls * latency) +
                                                   fmax(call->bytes, 0) / link.bytes_per_second;
    }
    return launch->functions.count > 0 ? seconds / (double)ranks : INFINITY;
}

static void find_moving(struct jm_team *team, double least_wait_for_others, double queued)
{
    double work = 0, cpu_wait = 0, worst_cpu_wait = 0, count = (double)team->count;
    for (size_t i = 0; i < team->count; i++) {
        work += team->workers[i].work;
        cpu_wait += team->workers[i].cpu_wait;
        worst_cpu_wait = fmax(worst_cpu_wait, team->workers[i].cpu_wait);
    }
    /* While one rank waits for others, one of those works. */
    double most = work * (count - 1) / count;
    team->may_move_seconds = fmax(0, fmin(least_wait_for_others - cpu_wait / count, most));
    if (cpu_wait > MAX_CPU_WAIT_SHARE * work)
        return;
    team->likely_move_seconds =
        fmax(0, fmin(team->may_move_seconds, least_wait_for_others - queued));
    double doubt = fmax(fmin(cpu_wait, CPU_WAITS_IN_TURN * worst_cpu_wait), queued);
    double moving = fmin(least_wait_for_others - doubt, most);
    /* Steps leave out the seconds of importing and loading. */
    double seconds = team->in_steps ? span_of(team->workers) : team->end_time - team->start_time;
    if (moving >= MIN_MOVING_SHARE * seconds)
        team->moving_seconds = moving;
}

static int hardest_first(const void *left, const void *right)
{
    const struct jm_working_rank *a = left, *b = right;
    if (a->work != b->work)
        return a->work > b->work ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* `launch` is NULL for a team of the whole job. False if there is none to judge. */
static bool form(struct muster *muster, const struct jm_job_launch *launch, struct jm_team *team,
                 bool running)
{
    if (muster->count < 2 ||
        ((running || team->in_steps) && !align(muster, running ? SHORTEST_LIVE_SECONDS : 0)))
        return false;
    qsort(muster->workers, muster->count, sizeof *muster->workers, hardest_first);
    team->workers = muster->workers;
    team->count = muster->count;
    const struct jm_working_rank *idlest = &team->workers[team->count - 1];
    if (team->count > 2 && idlest->rank == 0 && idlest->work < COORDINATOR_SHARE * idlest[-1].work)
        team->count--;
    double least_wait = INFINITY;
    for (size_t i = 0; i < team->count; i++)
        least_wait = fmin(least_wait, team->workers[i].wait);
    find_moving(team,
                team->in_steps ? fmin(muster->least_held, least_wait)
                               : least_wait - transfer_seconds(launch, muster->count),
                muster->most_queued);
    /* They may all have waited for one rank that was not measured. */
    if (launch && muster->count < launch->size)
        team->moving_seconds = team->likely_move_seconds = 0;
    return true;
}

static void reset(struct muster *muster)
{
    muster->count = 0;
    muster->least_held = INFINITY;
    muster->most_queued = 0;
}

void jm_each_team(const struct jm_case *c, struct jm_findings *out,
                  void (*visit)(const struct jm_case *c, const struct jm_team *team,
                                struct jm_findings *out))
{
    const struct jm_job *job = c->job;
    struct muster muster = {0};
    bool has_team = false, has_torch = false;
    for (size_t i = 0; i < job->launch_count; i++) {
        const struct jm_job_launch *launch = job->launches[i];
        struct jm_team team = {.in_steps = true,
                               .completed = launch->outcome.ending == JM_ENDING_COMPLETED,
                               .start_time = launch->start_time,
                               .end_time = launch->end_time};
        reset(&muster);
        enlist_launch(&muster, launch, true);
        if (muster.count < 2) {
            reset(&muster);
            enlist_launch(&muster, launch, team.in_steps = false);
        }
        has_team |= muster.count > 1;
        has_torch |= launch->measured > 1 && launch->ranks.launcher == JM_LAUNCHER_TORCHRUN;
        if (form(&muster, launch, &team, launch->outcome.ending == JM_ENDING_RUNNING))
            visit(c, &team, out);
    }
    if (!has_team) {
        struct jm_team team = {.in_steps = true,
                               .completed = job->outcome.ending == JM_ENDING_COMPLETED,
                               .start_time = job->start_time,
                               .end_time = job->end_time};
        reset(&muster);
        enlist_job(&muster, job);
        has_team = muster.count > 1;
        if (form(&muster, NULL, &team, c->running))
            visit(c, &team, out);
    }
    if (!has_team && muster.lacks_waits && job->rank_count > 1)
        jm_findings_add_unchecked(out, "stragglers", "the ranks' waits could not be timed");
    else if (!has_team && has_torch)
        jm_findings_add_unchecked(out, "stragglers", "no steps were timed; that takes -e torch");
    out->failed |= muster.failed;
    free(muster.workers);
}
