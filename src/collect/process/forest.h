/* Which processes belong to a part, below which run, and in which place. Times are Unix seconds. */
#ifndef JM_COLLECT_PROCESS_FOREST_H
#define JM_COLLECT_PROCESS_FOREST_H

#include "collect/process/groups.h"
#include "collect/process/member.h"
#include "collect/tracker.h"

/* The processes below one run; or the outsiders, which are below none. */
struct jm_process_tree {
    struct jm_member *anchor; /* Stands for the supervisor, whose own usage is not the job's. */
    struct jm_process_id supervisor;
    const struct jm_run *run; /* Valid during a sample; NULL for the outsiders. */
    bool closed;              /* The supervisor will have no new children. */
    bool has_other_places;    /* Than the run's own. */
    struct jm_proc_file children_file;
    struct jm_pids helpers;

    /* The accounts'. */
    union jm_amounts credited; /* What the tree's processes have added to their groups. */
    union jm_amounts held;     /* What the kernel's counters hold now. */
    union jm_amounts claimed;
    double departed_wait_seconds;
    bool resumed; /* `credited` is an earlier tracker's. */
};

struct jm_forest {
    struct jm_procfs fs;
    struct jm_tracker_hooks hooks;
    uint64_t space;

    uint64_t sample; /* From 1. */
    double now;
    double previous; /* Of the last sample, by any tracker; NAN if there was none. */
    double boot_time;

    struct jm_process_tree **trees; /* The first holds the outsiders. */
    size_t tree_count;
    struct jm_member **members; /* Parents come before their children. */
    size_t member_count;
    uint64_t last_serial;
    struct jm_map by_pid; /* Anchors too. */
    struct jm_groups groups;

    struct jm_pids found;     /* Scratch. */
    struct jm_pids strangers; /* Sorted. Only where the kernel lists no children. */
    bool saw_srun;
};

/* Functions that return int give 0 or -ENOMEM, unless they say more. */
int jm_forest_init(struct jm_forest *forest, const char *proc, struct jm_tracker_hooks hooks);
void jm_forest_free(struct jm_forest *forest);

/* Gives each run that is not nested its tree. */
int jm_forest_plant(struct jm_forest *forest, const struct jm_profile *profile);

/* A member or an anchor, unless it is gone. */
struct jm_member *jm_forest_find(const struct jm_forest *forest, int32_t pid);

/* The member, also if it has just gone; or NULL. */
struct jm_member *jm_forest_identify(const struct jm_forest *forest, struct jm_process_id id);

/* NULL without memory. */
struct jm_member *jm_forest_add(struct jm_forest *forest, int32_t pid, struct jm_member *parent);

/* Brings the parent, the start time and the group up to date, after a read. */
int jm_forest_place(struct jm_forest *forest, struct jm_member *member);

/* Moves a member to the group of `place`, or to its parent's. */
int jm_forest_join(struct jm_forest *forest, struct jm_member *member, struct jm_place place);
int jm_forest_join_parent(struct jm_forest *forest, struct jm_member *member);

/* Leaves no member pointing at one that is gone, and forgets those that nothing can name again. */
void jm_forest_prune(struct jm_forest *forest);

double jm_forest_start_time(const struct jm_forest *forest, uint64_t start_ticks);

/* When the tree's command ended; NAN if it is not known to have. */
double jm_process_tree_end_time(const struct jm_process_tree *tree);

bool jm_is_helper_name(const char *name);

#endif
