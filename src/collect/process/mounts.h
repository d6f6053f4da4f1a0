/* Finds processes that use a network or FUSE file system, where a wait for a file may look like
 * sleep. Only /proc is read, so a dead mount cannot make this hang. */
#ifndef JM_COLLECT_PROCESS_MOUNTS_H
#define JM_COLLECT_PROCESS_MOUNTS_H

#include "collect/process/forest.h"

/* The remote mounts of one namespace, and the local ones that cover them. */
struct jm_mount_table {
    struct jm_mount_point *items;
    size_t count;
};

/* All zeroes at first. */
struct jm_mounts {
    struct jm_mount_table own;
    struct jm_proc_file own_file;
    char own_namespace[48];
    bool reported;
};

void jm_mounts_free(struct jm_mounts *mounts, struct jm_procfs *fs);

/* Looks at a few of the processes that spent time off CPU, and adds the gap JM_GAP_NETWORK_IO for
 * the first that uses such a file system. Returns 0 or -ENOMEM. */
int jm_mounts_check(struct jm_mounts *mounts, struct jm_forest *forest, struct jm_profile *profile);

#endif
