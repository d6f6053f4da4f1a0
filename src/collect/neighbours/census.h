/* What every other process of the node has used since the last look. Children too short to be seen
 * count for their parent. It reads all of /proc. */
#ifndef JM_COLLECT_NEIGHBOURS_CENSUS_H
#define JM_COLLECT_NEIGHBOURS_CENSUS_H

#include "collect/neighbours/cpus.h"
#include "metrics/crowding.h"

/* All zeroes has had no look. */
struct jm_census {
    bool taken;
    struct jm_census_entry *entries; /* By pid. */
    size_t entry_count;
    /* Of the last look; the first finds nothing. */
    struct jm_neighbour *users;
    size_t user_count;
    double kin_amount; /* Used by the same job's other launches and parts, which are no users. */
};

struct jm_census_query {
    enum jm_resource resource;
    const char *job_id;
    struct jm_pids own;         /* Sorted. */
    const struct jm_cpus *cpus; /* Only CPU time on these counts. */
};

/* 0 or a negative errno. */
int jm_census_take(struct jm_census *census, struct jm_procfs *fs,
                   const struct jm_census_query *query);
void jm_census_free(struct jm_census *census);

#endif
