/* The processes of each place, taken together: what one interval adds to each jm_rank. */
#ifndef JM_COLLECT_PROCESS_GROUPS_H
#define JM_COLLECT_PROCESS_GROUPS_H

#include <stdint.h>

#include "analysis/activity.h"
#include "base/map.h"
#include "collect/process/amounts.h"

/* What is gathered between one jm_groups_publish() and the next. */
struct jm_group_news {
    union jm_amounts rise;
    struct jm_interval interval; /* Its `unseen_*`, `delay`, `ends_blocked` and `looks`. */
    double first;                /* The span in which a process was alive, in Unix seconds. */
    double last;
    double rss_bytes;
    double peak_rss_bytes; /* Of any one process. */
    size_t movers;         /* Threads that ran. */
    int32_t pid;           /* Of the topmost process. */
};

struct jm_group {
    struct jm_place place;
    size_t rank_index; /* Where it was last found in the profile. */
    struct jm_group_news news;
    struct jm_activity_memory memory;
    union jm_amounts counted; /* By an earlier tracker, and not yet matched with a process. */

    /* Of the last interval. Neither is set for a launcher while its ranks are alive. */
    bool needs_probes;
    bool was_off_cpu;
    bool used_files;

    struct jm_member *shown; /* Scratch, for jm_stances_find(). */
};

struct jm_groups {
    struct jm_group **items;
    size_t count;
    struct jm_map by_place;
};

void jm_groups_free(struct jm_groups *groups);

/* Finds or adds. NULL without memory. */
struct jm_group *jm_groups_get(struct jm_groups *groups, struct jm_place place);

/* One of its processes was alive from `first` to `last`. */
void jm_group_cover(struct jm_group *group, double first, double last);

/* Adds the news to the profile's ranks, and clears it. Returns 0 or -ENOMEM. */
int jm_groups_publish(struct jm_groups *groups, double node_stall, struct jm_profile *profile);

#endif
