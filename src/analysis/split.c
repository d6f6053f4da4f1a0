#include "analysis/split.h"

#include <math.h>

/* Longer than any job, and small enough that sums stay finite. */
#define MAX_SECONDS 1e12

/* NAN becomes 0. */
static double within(double value, double most)
{
    return fmax(0, fmin(fmax(value, 0), most));
}

struct jm_split jm_split_life(struct jm_activity activity, struct jm_call_time calls,
                              double max_seconds)
{
    double mpi = within(calls.mpi_seconds, MAX_SECONDS);
    double file = within(calls.file_seconds, MAX_SECONDS);
    double file_cpu = within(calls.file_cpu_seconds, file);
    double inside = mpi + file, inside_cpu = within(calls.mpi_cpu_seconds, mpi) + file_cpu;
    double outside = within(fmin(fmax(activity.alive, 0), max_seconds) - inside, MAX_SECONDS);
    double compute = within(activity.running - inside_cpu, outside);

    /* The kernel does not say where a wait for a CPU fell. It goes with the demand for one, as far
     * as the time off the CPU on either side has room. */
    double waiting = within(activity.waiting, MAX_SECONDS);
    double demand = compute + inside_cpu;
    double share = demand > 0 ? waiting * (compute / demand) : waiting;
    double cpu_wait = within(fmax(share, waiting - (inside - inside_cpu)), outside - compute);

    /* A rank that is off the CPU in MPI_File_* is blocked too, and counts once. */
    double asleep = outside - compute - cpu_wait;
    double blocked = within(activity.blocked - (file - file_cpu), asleep);

    struct jm_split split = {
        .seconds = {[JM_USE_COMPUTE] = compute,
                    [JM_USE_MPI] = mpi,
                    [JM_USE_IO] = file + blocked,
                    [JM_USE_CPU_WAIT] = cpu_wait,
                    [JM_USE_IDLE] = fmax(0, asleep - blocked)},
        .known = {[JM_USE_COMPUTE] = true,
                  [JM_USE_MPI] = true,
                  [JM_USE_IO] = !isnan(activity.blocked) || file > 0,
                  [JM_USE_CPU_WAIT] = !isnan(activity.waiting),
                  [JM_USE_IDLE] = true},
    };
    if (inside > max_seconds)
        jm_split_fit(&split, max_seconds, JM_USE_IDLE);
    return split;
}

void jm_split_raise_io(struct jm_split *split, double seconds, double user_seconds)
{
    double *uses = split->seconds, lacking = within(seconds - uses[JM_USE_IO], MAX_SECONDS);
    double demand = uses[JM_USE_COMPUTE] + uses[JM_USE_CPU_WAIT];
    double kernel_share = 1 - fmax(user_seconds, 0) / uses[JM_USE_COMPUTE];
    /* Waiting for a CPU inside a call is part of its seconds, but stays what it is. */
    double runnable = within(lacking, within(kernel_share, 1) * demand);
    double computing = demand > 0 ? runnable * (uses[JM_USE_COMPUTE] / demand) : 0;
    double asleep = within(lacking - runnable, uses[JM_USE_IDLE]);
    uses[JM_USE_COMPUTE] = fmax(0, uses[JM_USE_COMPUTE] - computing);
    uses[JM_USE_IDLE] -= asleep;
    uses[JM_USE_IO] += computing + asleep;
    split->known[JM_USE_IO] = true;
}

double jm_split_total(const struct jm_split *split)
{
    double total = 0;
    for (int use = 0; use < JM_USE_COUNT; use++)
        total += split->seconds[use];
    return total;
}

void jm_split_add(struct jm_split *into, const struct jm_split *from, double factor)
{
    for (int use = 0; use < JM_USE_COUNT; use++) {
        into->seconds[use] += from->seconds[use] * factor;
        into->known[use] |= from->known[use];
    }
}

void jm_split_fit(struct jm_split *split, double seconds, enum jm_use rest)
{
    double total = jm_split_total(split);
    seconds = within(seconds, MAX_SECONDS);
    if (total <= seconds) {
        split->seconds[rest] += seconds - total;
        split->known[rest] = true;
        return;
    }
    for (int use = 0; use < JM_USE_COUNT; use++)
        split->seconds[use] *= seconds / total;
}
