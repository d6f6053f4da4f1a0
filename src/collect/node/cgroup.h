/* Finding the folders of this process's cgroup, in v1, v2 and hybrid hierarchies. */
#ifndef JM_COLLECT_NODE_CGROUP_H
#define JM_COLLECT_NODE_CGROUP_H

#include "collect/node/collector.h"

#define JM_CGROUP_MAX_DEPTH 16

/* All zeroes is one that has not been found. */
struct jm_cgroup {
    bool v2;
    size_t depth;
    char *dirs[JM_CGROUP_MAX_DEPTH]; /* Its own, then those of the ancestors in sight. */
};

/* Does nothing if it has been found. -ENODEV if no hierarchy with that controller is mounted. */
int jm_cgroup_find(struct jm_sampling *sampler, const char *controller, struct jm_cgroup *cgroup);
void jm_cgroup_free(struct jm_cgroup *cgroup);

#endif
