#include "analysis/causes/files.h"

#include <math.h>
#include <string.h>

static double kernel_seconds(const struct jm_rank_total *rank)
{
    double user = fmax(rank->usage.user_seconds - fmax(rank->mpi_seconds, 0), 0);
    double beyond_user = rank->time.seconds[JM_USE_COMPUTE] - user;
    return fmax(fmin(beyond_user, fmax(rank->usage.system_seconds, 0)), 0);
}

/* Ranks that only computed set how much sooner the launch could have ended. */
static struct jm_file_cost cost_of(const struct jm_job_launch *launch)
{
    struct jm_file_cost cost = {0};
    double most = -1, second = 0, work = 0;
    for (size_t i = 0; i < launch->part_count; i++) {
        for (size_t k = 0; k < launch->parts[i].ranks.each_count; k++) {
            const struct jm_rank_total *rank = &launch->parts[i].ranks.each[k];
            double io = rank->time.seconds[JM_USE_IO], kernel = kernel_seconds(rank);
            work = fmax(work, rank->time.seconds[JM_USE_COMPUTE] - kernel);
            second = fmax(second, fmin(most, io + kernel));
            if (io + kernel > most) {
                most = io + kernel;
                cost = (struct jm_file_cost){io, kernel, &launch->parts[i], rank, false};
            }
        }
    }
    double room = fmax(launch->end_time - launch->start_time - work, 0);
    cost.seconds = fmin(cost.seconds, room);
    cost.kernel_seconds = fmin(cost.kernel_seconds, room - cost.seconds);
    cost.stands_out = launch->measured > 1 && second < most / 2;
    return cost;
}

/* A training job's log names these, and the interval between checkpoints has its own rule. */
static double logged_seconds(const struct jm_case *c)
{
    if (!c->goodput || !c->goodput->has_steps)
        return 0;
    const double *badput = c->goodput->badput_seconds;
    return fmax(badput[JM_BADPUT_CHECKPOINT_SAVE], 0) +
           fmax(badput[JM_BADPUT_CHECKPOINT_RESTORE], 0);
}

struct jm_file_cost jm_file_cost(const struct jm_case *c)
{
    struct jm_file_cost all = {0};
    double seconds = 0, kernel = 0, launched = 0;
    for (size_t i = 0; i < c->job->launch_count; i++) {
        const struct jm_job_launch *launch = c->job->launches[i];
        struct jm_file_cost cost = cost_of(launch);
        seconds += cost.seconds;
        kernel += cost.kernel_seconds;
        launched += launch->end_time - launch->start_time;
        if (cost.rank &&
            (!all.rank || cost.seconds + cost.kernel_seconds > all.seconds + all.kernel_seconds))
            all = cost;
    }
    /* Launches that ran side by side lost the same seconds. */
    double share = launched > c->wall_seconds ? c->wall_seconds / launched : 1;
    double logged = logged_seconds(c);
    all.seconds = fmax(share * seconds - logged, 0);
    all.kernel_seconds = fmax(share * kernel - fmax(logged - share * seconds, 0), 0);
    return all;
}

bool jm_file_loss_matters(const struct jm_case *c, const struct jm_file_cost *cost, double seconds)
{
    return jm_is_beyond_noise(seconds, c->wall_seconds - cost->rank->time.seconds[JM_USE_CPU_WAIT]);
}

struct jm_finding *jm_add_file_finding(const struct jm_file_cost *cost, enum jm_cause cause,
                                       double lost_seconds, struct jm_findings *out)
{
    struct jm_finding *finding = jm_findings_add(out, cause, JM_SCOPE_STORAGE, lost_seconds);
    finding->rank = cost->stands_out ? cost->rank->rank : -1;
    if (cost->stands_out)
        jm_buffer_printf(&finding->evidence, "Rank %d", finding->rank);
    else
        jm_buffer_add(&finding->evidence, cost->part->launch->size > 1 ? "Ranks" : "The job");
    return finding;
}

void jm_add_file_system(struct jm_buffer *text, const struct jm_mount_io *system)
{
    if (strcmp(system->mountpoint, JM_IO_UNKNOWN) == 0)
        jm_buffer_add(text, "paths that do not exist");
    else
        jm_buffer_printf(text, "%s (%s)", system->mountpoint, system->type);
}
