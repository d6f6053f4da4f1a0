/* Who else used what a part waited for. It is measured only while the part waits, so all zeroes
 * means that it never did, or that nobody looked. */
#ifndef JM_METRICS_CROWDING_H
#define JM_METRICS_CROWDING_H

#include <stdint.h>

enum jm_resource {
    JM_RESOURCE_CPU,
    JM_RESOURCE_DISK,
    JM_RESOURCE_COUNT,
};

/* A process that is not the job's. */
struct jm_neighbour {
    enum jm_resource resource;
    int32_t pid; /* 0 for none. */
    char name[16];
    /* While the part waited: seconds on the part's CPUs, or bytes to and from any storage. */
    double amount;
};

struct jm_crowding {
    double crowded_seconds;  /* The intervals in which a rank waited for a CPU. */
    double watched_seconds;  /* Those of them in which the next five were measured. */
    double own_wait_seconds; /* Summed over threads. */
    /* CPU seconds of the CPUs that its busy processes may use: all, and three parts of that. */
    double capacity_seconds;
    double own_cpu_seconds;
    double others_cpu_seconds;
    double idle_cpu_seconds; /* Only while some of its threads were bound apart. */

    double disk_watched_seconds; /* The intervals in which disk neighbours were measured. */
    double own_disk_bytes;       /* In those. */
};

#endif
