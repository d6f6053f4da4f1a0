/* The CPUs that some processes may run on, and how busy those have been. */
#ifndef JM_COLLECT_NEIGHBOURS_CPUS_H
#define JM_COLLECT_NEIGHBOURS_CPUS_H

#include "collect/process/procfs.h"

/* The most that Linux can be built for. */
#define JM_MAX_CPUS 8192

struct jm_cpus {
    uint64_t words[JM_MAX_CPUS / 64];
};

static inline bool jm_cpus_has(const struct jm_cpus *cpus, uint64_t cpu)
{
    return cpu < JM_MAX_CPUS && (cpus->words[cpu / 64] >> cpu % 64 & 1);
}

/* Those that the working threads of the processes may use. Returns whether one of those threads is
 * bound to only some of them. */
bool jm_cpus_allowed(struct jm_procfs *fs, struct jm_pids pids, struct jm_cpus *out);

struct jm_cpu_times {
    double count; /* Of those that are online. */
    double idle_seconds;
    double stolen_seconds; /* By a hypervisor. */
};

/* Sums since boot. False if they cannot be read. */
bool jm_cpus_times(struct jm_procfs *fs, const struct jm_cpus *cpus, struct jm_cpu_times *out);

#endif
