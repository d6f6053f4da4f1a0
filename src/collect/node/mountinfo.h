/* This process's mounts, from mountinfo. Reading them touches none of them. */
#ifndef JM_COLLECT_NODE_MOUNTINFO_H
#define JM_COLLECT_NODE_MOUNTINFO_H

#include "collect/node/collector.h"
#include "formats/mount_line.h"

struct jm_mountinfo {
    struct jm_mount *items; /* A later one lies over an earlier one at the same point. */
    size_t count;
    struct jm_buffer text;
};

/* Free `mounts` whether this fails or not. */
int jm_mountinfo_read(struct jm_sampling *sampler, struct jm_mountinfo *mounts);
void jm_mountinfo_free(struct jm_mountinfo *mounts);

#endif
