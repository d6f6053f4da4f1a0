/* Ranks that waited for a CPU: because other processes had it, or because they were bound to too
 * few. A job that fills all the CPUs it was given with more threads than those has lost nothing. */
#include <math.h>

#include "analysis/causes.h"
#include "analysis/causes/phrases.h"

#define CPU_WAIT "jobmeter_cpu_wait_seconds_total"

/* A neighbour is named if it took this share of what all of them did. */
#define NAMED_SHARE 0.2
#define ALONE_SHARE 0.8
/* Less than this many idle cores may be no more than the gaps between bursts. */
#define SPARE_CORES 0.9
/* The wait of short children is an estimate, trusted up to this many times the CPU time. */
#define MAX_GUESSED_WAIT 4
#define MIN_COMPUTING_SECONDS 1.0
/* A shorter launch may end before its CPUs have been looked at twice. */
#define UNWATCHED_SECONDS 5.0

/* One part's ranks. */
struct queue {
    const struct jm_job_part *part;
    const struct jm_rank_total *worst;
    bool stands_out;
    double queued_cpu_share;      /* Of the part's CPU time, that of the ranks that waited. */
    double by_others, by_binding; /* Lost seconds. */
};

/* What the launch would take anyway, and how much its ranks waited for each other. */
struct pace {
    double most_work;
    double least_mpi[2];
};

static double waiting(const struct jm_rank_total *rank)
{
    double cpu = fmax(jm_add_known(rank->usage.user_seconds, rank->usage.system_seconds), 0);
    return fmin(fmax(rank->activity.waiting, 0),
                fmax(rank->usage.cpu_wait_seconds, 0) + MAX_GUESSED_WAIT * cpu);
}

static struct pace pace_of(const struct jm_job_launch *launch)
{
    struct pace pace = {0, {INFINITY, INFINITY}};
    for (size_t i = 0; i < launch->part_count; i++) {
        for (size_t k = 0; k < launch->parts[i].ranks.each_count; k++) {
            const struct jm_rank_total *rank = &launch->parts[i].ranks.each[k];
            if (!(rank->mpi_seconds > 0))
                continue;
            pace.most_work = fmax(pace.most_work, rank->activity.alive - rank->mpi_seconds -
                                                      rank->time.seconds[JM_USE_CPU_WAIT]);
            pace.least_mpi[1] = fmin(pace.least_mpi[1], fmax(pace.least_mpi[0], rank->mpi_seconds));
            pace.least_mpi[0] = fmin(pace.least_mpi[0], rank->mpi_seconds);
        }
    }
    return pace;
}

/* A rank that spins in MPI needs its CPU only while all the others wait too. If its own work is
 * mostly sleep, spinning is nearly all that it waits to do. */
static double harmful_wait(const struct jm_rank_total *rank, struct pace pace)
{
    double outside = rank->time.seconds[JM_USE_CPU_WAIT];
    double others_wait = pace.least_mpi[rank->mpi_seconds == pace.least_mpi[0]];
    if (rank->time.seconds[JM_USE_COMPUTE] <
        (rank->activity.alive - rank->mpi_seconds - outside) / 2)
        others_wait = 0;
    return fmin(fmin(waiting(rank), outside + others_wait), rank->activity.alive - pace.most_work);
}

static void find_worst(struct queue *queue, struct pace pace)
{
    const struct jm_part_ranks *ranks = &queue->part->ranks;
    queue->worst = &ranks->each[0];
    for (size_t i = 1; i < ranks->each_count; i++)
        if (harmful_wait(&ranks->each[i], pace) > harmful_wait(queue->worst, pace))
            queue->worst = &ranks->each[i];
    double queued = 0, all = 0;
    size_t queued_count = 0;
    for (size_t i = 0; i < ranks->each_count; i++) {
        const struct jm_rank_total *rank = &ranks->each[i];
        double cpu = fmax(jm_add_known(rank->usage.user_seconds, rank->usage.system_seconds), 0);
        bool is_queued = waiting(rank) >= waiting(queue->worst) / 2;
        all += cpu;
        queued += is_queued ? cpu : 0;
        queued_count += is_queued;
    }
    queue->queued_cpu_share = all > 0 ? queued / all : 1;
    queue->stands_out = queued_count == 1 && queue->part->launch->size > 1;
}

static struct queue weigh(const struct jm_job_part *part, struct pace pace)
{
    struct queue queue = {.part = part};
    const struct jm_crowding *seen = &part->crowding;
    if (!part->ranks.each || part->ranks.each_count == 0 || !(seen->watched_seconds > 0))
        return queue;
    find_worst(&queue, pace);
    double wait = harmful_wait(queue.worst, pace), own = fmax(seen->own_cpu_seconds, 0);
    double others = fmax(seen->others_cpu_seconds, 0);
    if (others > 0)
        queue.by_others =
            fmin(wait, seen->crowded_seconds * others / (own * queue.queued_cpu_share + others));

    double spare = part->machine.cpus * seen->watched_seconds - seen->capacity_seconds;
    spare = fmax(spare, 0) + seen->idle_cpu_seconds;
    double usable = fmin(seen->own_wait_seconds - others, spare);
    if (spare >= SPARE_CORES * seen->watched_seconds && usable > 0)
        queue.by_binding =
            fmin(wait - queue.by_others, seen->crowded_seconds * usable / (own + usable));
    return queue;
}

static double cost_of(const struct queue *queue)
{
    return fmax(queue->by_others, queue->by_binding);
}

static void add_wait(const struct queue *queue, struct jm_buffer *text)
{
    const struct jm_rank_total *rank = queue->worst;
    if (queue->part->launch->size > 1)
        jm_add_rank_name(text, rank->rank, rank->host);
    else
        jm_buffer_add(text, "The job");
    jm_buffer_printf(text, " was ready to run but had no CPU for %s, %s of its time%s.",
                     jm_duration(waiting(rank)).text,
                     jm_percent(waiting(rank) / rank->activity.alive).text,
                     rank->mpi_seconds > 0 ? ", counting waits inside MPI" : "");
}

static void blame_others(const struct queue *queue, const char *host, struct jm_finding *finding)
{
    const struct jm_crowding *seen = &queue->part->crowding;
    const struct jm_neighbour *top = &queue->part->neighbours[JM_RESOURCE_CPU];
    double cores = round(seen->capacity_seconds / seen->watched_seconds);
    struct jm_figure taken = jm_percent(seen->others_cpu_seconds / seen->capacity_seconds);
    if (top->pid <= 0 || top->amount < NAMED_SHARE * seen->others_cpu_seconds) {
        jm_buffer_printf(&finding->title, "Other processes took the job's CPUs on %s", host);
        jm_buffer_printf(&finding->evidence,
                         " Other processes took %s of the job's %.0f core%s there; none that could "
                         "be seen stands out.",
                         taken.text, cores, jm_plural(cores));
        jm_buffer_add(&finding->advice, "Run where the job has its cores to itself: sbatch "
                                        "--exclusive, or a cpuset.");
        return;
    }
    jm_finding_set_process(finding, top->pid, top->name);
    jm_buffer_printf(&finding->title, "%s (pid %d) took the job's CPU on %s", top->name, top->pid,
                     host);
    jm_buffer_printf(
        &finding->evidence,
        " It shared its core with pid %d (%s), which took %s of the job's %.0f core%s there.",
        top->pid, top->name, jm_percent(top->amount / seen->capacity_seconds).text, cores,
        jm_plural(cores));
    if (top->amount < ALONE_SHARE * seen->others_cpu_seconds)
        jm_buffer_printf(&finding->evidence, " With other processes, that came to %s.", taken.text);
    jm_buffer_add(&finding->advice, "Stop that process, or pin it to other cores with taskset.");
}

static void blame_binding(const struct queue *queue, const char *host, struct jm_finding *finding)
{
    const struct jm_crowding *seen = &queue->part->crowding;
    jm_buffer_printf(&finding->title, "The job's own threads shared cores on %s", host);
    jm_buffer_printf(
        &finding->evidence, " Its threads wanted %s cores and got %s, of %s that it may use there.",
        jm_rough((seen->own_cpu_seconds + seen->own_wait_seconds) / seen->watched_seconds).text,
        jm_rough(seen->own_cpu_seconds / seen->watched_seconds).text,
        jm_rough(queue->part->machine.cpus).text);
    jm_buffer_add(&finding->advice, "Give each thread a core of its own: check taskset, mpirun "
                                    "--bind-to, srun --cpus-per-task and OMP_NUM_THREADS.");
}

static void report(const struct queue *queue, size_t other_hosts, struct jm_findings *out)
{
    const struct jm_job_part *part = queue->part;
    struct jm_finding *finding =
        jm_findings_add(out, JM_CAUSE_CPU_CONTENTION,
                        queue->stands_out ? JM_SCOPE_RANK : JM_SCOPE_HOST, cost_of(queue));
    const char *host = part->host ? part->host : "its host";
    finding->rank = queue->stands_out ? queue->worst->rank : -1;
    finding->start_time = part->start_time;
    finding->end_time = part->end_time;
    jm_finding_add_series(finding, CPU_WAIT);
    add_wait(queue, &finding->evidence);
    if (queue->by_others >= queue->by_binding) {
        jm_finding_set_host(finding, part->host);
        blame_others(queue, host, finding);
    } else {
        /* It would happen on any host. */
        finding->scope = queue->stands_out ? JM_SCOPE_RANK : JM_SCOPE_JOB;
        blame_binding(queue, host, finding);
    }
    if (other_hosts > 0)
        jm_buffer_printf(&finding->evidence, " Ranks waited on %zu more host%s.", other_hosts,
                         jm_plural((double)other_hosts));
}

static bool has_unexplained_wait(const struct jm_job_launch *launch)
{
    double seconds = launch->end_time - launch->start_time;
    for (size_t i = 0; i < launch->part_count; i++)
        if (launch->parts[i].crowding.watched_seconds > 0)
            return false;
    return seconds >= UNWATCHED_SECONDS &&
           jm_is_beyond_noise(launch->time.seconds[JM_USE_CPU_WAIT], seconds);
}

/* Ranks wait for each other, so the worst host sets the price. */
static void judge(const struct jm_job_launch *launch, struct jm_findings *out)
{
    struct pace pace = pace_of(launch);
    struct queue worst = {0};
    size_t crowded = 0;
    for (size_t i = 0; i < launch->part_count; i++) {
        struct queue queue = weigh(&launch->parts[i], pace);
        if (!queue.worst ||
            !jm_is_beyond_noise(cost_of(&queue), launch->end_time - launch->start_time))
            continue;
        if (crowded++ == 0 || cost_of(&queue) > cost_of(&worst))
            worst = queue;
    }
    if (crowded > 0)
        report(&worst, crowded - 1, out);
    else if (launch->ranks.count > 0 && !launch->ranks.time.known[JM_USE_CPU_WAIT] &&
             launch->time.seconds[JM_USE_COMPUTE] >= MIN_COMPUTING_SECONDS && !launch->bare)
        jm_findings_add_unchecked(out, "waits for a CPU", "the kernel does not count them");
    else if (has_unexplained_wait(launch))
        jm_findings_add_unchecked(out, "who had the job's CPUs",
                                  launch->bare ? "that takes jobmeter run"
                                               : "it could not be seen");
}

void jm_find_cpu_contention(const struct jm_case *c, struct jm_findings *out)
{
    for (size_t i = 0; i < c->job->launch_count; i++)
        judge(c->job->launches[i], out);
}
