/* One process of a job: reading it, and what the tracker remembers of it. */
#ifndef JM_COLLECT_PROCESS_MEMBER_H
#define JM_COLLECT_PROCESS_MEMBER_H

#include "collect/process/amounts.h"
#include "collect/process/stat.h"
#include "collect/process/threads.h"
#include "job/place.h"

struct jm_member {
    int32_t pid;
    bool hidden;       /* /proc does not show it, and only its CPU clock is known. */
    bool moved;        /* The last read found a change. */
    bool stale;        /* The next read must take no short cut. */
    bool blocked;      /* Its main thread waits for storage. */
    bool has_children; /* Now or at any time before. */
    unsigned reads;
    int64_t cpu_ns;
    struct jm_stat stat;
    struct jm_threads threads;
    struct jm_proc_file stat_file;
    struct jm_proc_file io_file;
    union jm_amounts own;
    union jm_amounts reaped; /* What its ended children handed to it. */
    double peak_rss_bytes;

    /* The forest's. Times are Unix seconds. */
    uint64_t serial; /* Rises in the order of discovery. A parent's is the lower. */
    struct jm_process_tree *tree;
    struct jm_member *parent; /* NULL only for a tree's anchor. */
    struct jm_group *group;
    struct jm_place env_place;
    bool follows_parent; /* It has no place of its own. */
    bool sighted;        /* Its place is from a sighting. */
    bool ended;          /* Its group has been told of its end. */
    uint64_t program;    /* The `stat.program` whose environment was read. */
    unsigned deferrals;  /* Of reading the environment. */
    double since;        /* When it joined its group. */
    double last_alive;
    uint64_t gone_sample; /* The sample that missed it; 0 while it is there. */
    uint64_t sighted_sample;
    struct jm_usage *nested_usage; /* Set for a moment, if it is a nested run's supervisor. */

    /* The accounts'. */
    struct jm_dues *dues; /* NULL while it has none. */
    double cpu_rise;      /* In this interval. */
    double cpu_rate;      /* CPUs in use, in the one before. */
    double storage_bytes; /* In this interval. */
    double final_time;    /* When it wrote down its final usage; NAN if it has not. */

    double inherited_bytes; /* Of its resident memory, shared with the parent it was forked from. */
    bool is_on_lock;        /* Its main thread was, when it had used `lock_cpu_ns`. */
    int64_t lock_cpu_ns;
    unsigned file_scans;
    uint64_t next_file_scan; /* A sample. */
};

/* What a read added. */
struct jm_member_change {
    union jm_amounts own;
    union jm_amounts reaped;
    double delay_seconds;
};

/* With nothing known. NULL without memory. */
struct jm_member *jm_member_create(int32_t pid);
void jm_member_destroy(struct jm_member *member, struct jm_procfs *fs);

/* Closes its files, and keeps its totals. */
void jm_member_close(struct jm_member *member, struct jm_procfs *fs);

/* Returns 0, -ESRCH once it has been reaped, or -ENOMEM. If it `moved`, fills `change` and appends
 * to `children` at least the new ones. What cannot be read stays as it was. */
int jm_member_read(struct jm_member *member, struct jm_procfs *fs, struct jm_member_change *change,
                   struct jm_pids *children);

/* From its environment; no place if that cannot be read. */
struct jm_place jm_member_read_place(const struct jm_member *member, struct jm_procfs *fs);

/* Its own and its reaped children's. */
union jm_amounts jm_member_total(const struct jm_member *member);

/* Neither reaped nor a zombie. */
bool jm_member_is_alive(const struct jm_member *member);

#endif
