/* Finds Slurm's jobs in the cgroup file system, and reads them.
 *
 *   v1   CONTROLLER/slurm[_NODE]/uid_U/job_J
 *   v2   system.slice/[NODE_]slurmstepd.scope/job_J, or a SLUID in place of job_J */
#ifndef JM_COLLECT_SLURM_CGROUP_H
#define JM_COLLECT_SLURM_CGROUP_H

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "metrics/profile.h"

/* Set `root`, which is allocated; the rest starts as zeroes. */
struct jm_slurm_tree {
    char *root;
    struct jm_slurm_base {
        const char *hierarchy; /* The folder in `root` that is listed; "." or "unified" for v2. */
        char *path;            /* From there to Slurm's own folder. */
        bool v2;
    } * bases;
    size_t base_count;
};

struct jm_slurm_cgroup {
    char name[24]; /* The job's id, or its SLUID. */
    bool is_sluid;
    bool v2;
    uid_t owner; /* (uid_t)-1 in v2, whose paths do not say. */
    uint64_t inode;
    double changed_time;
    const char *hierarchy;
    char path[2 * NAME_MAX]; /* Below any hierarchy. */
};

/* Looks for Slurm's own folders, which it makes when its first job starts. */
void jm_slurm_tree_search(struct jm_slurm_tree *tree);
void jm_slurm_tree_free(struct jm_slurm_tree *tree);

void jm_slurm_tree_each(const struct jm_slurm_tree *tree,
                        void (*visit)(void *context, const struct jm_slurm_cgroup *cgroup),
                        void *context);

/* The folder below which its processes are listed. */
int jm_slurm_cgroup_folder(const struct jm_slurm_tree *tree, const struct jm_slurm_cgroup *cgroup,
                           char folder[PATH_MAX]);

/* Raises `usage` to the job's totals, and sets the profile's node series and peak memory. What
 * cannot be read stays as it was. */
void jm_slurm_cgroup_read(const struct jm_slurm_tree *tree, const struct jm_slurm_cgroup *cgroup,
                          double now, struct jm_usage *usage, struct jm_profile *profile);

#endif
