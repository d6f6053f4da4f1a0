/* What the files of the cluster's core share. */
#ifndef JM_COLLECT_KUBE_STATE_H
#define JM_COLLECT_KUBE_STATE_H

#include <sys/queue.h>

#include "collect/kube/cluster.h"

/* Each is a series' name without its _total. */
#define JM_KUBE_COUNTERS(X)                                                                \
    X(created_pods, "Pods created for jobs")                                               \
    X(restarted_pods, "Pods that took an earlier one's place, and restarts of containers") \
    X(deleted_pods, "Pods of jobs that were deleted")                                      \
    X(failed_pods, "Pods of jobs that failed")                                             \
    X(created_jobs, "Jobs created")                                                        \
    X(deleted_jobs, "Jobs deleted")                                                        \
    X(completed_jobs, "Jobs that completed")                                               \
    X(restarted_jobs, "Restarts of jobs")                                                  \
    X(failed_jobs, "Jobs that failed")                                                     \
    X(succeeded_service_creations, "Services created for jobs")                            \
    X(failed_service_creations, "Failures to create a Service, as far as Events tell")     \
    X(restarted_service_creations, "Services that took an earlier one's place")            \
    X(service_patches, "Changes to the owners of jobs' Services")                          \
    X(deleted_services, "Services of jobs that were deleted")                              \
    X(created_pod_disruption_policies, "PodDisruptionBudgets created for jobs")            \
    X(deleted_pod_disruption_policies, "PodDisruptionBudgets of jobs that were deleted")   \
    X(created_pod_groups, "PodGroups created for jobs")                                    \
    X(deleted_pod_groups, "PodGroups of jobs that were deleted")

enum jm_kube_counter {
#define X(name, help) JM_COUNT_##name,
    JM_KUBE_COUNTERS(X)
#undef X
    JM_KUBE_COUNTER_COUNT,
};

/* Of one namespace and kind. */
struct jm_kube_tally {
    LIST_ENTRY(jm_kube_tally) link;
    double counts[JM_KUBE_COUNTER_COUNT];
    size_t jobs;
    double pending;   /* Scratch. */
    double used_time; /* When it last had a job. */
    const char *kind;
    char namespace[]; /* With the kind after its NUL, which together are its key. */
};

/* Starts whatever stands for an object. */
struct jm_kube_item {
    LIST_ENTRY(jm_kube_item) link; /* Among those of its resource. */
    struct jm_kube_job *job;       /* Held; NULL for a node or an Event. */
    uint32_t round;                /* Its resource's, when it was last seen. */
    uint16_t resource;
    char uid[JM_KUBE_UID_SIZE];
};

/* Something that cut an attempt short. */
struct jm_kube_blow {
    double time;       /* 0 for none. */
    double since_time; /* When the pod began to run, or else appeared. 0 if it is the job's own. */
    bool is_old;       /* It may be in the job's record already. */
    bool is_deletion;  /* With nothing to say why. */
    bool is_echo;      /* The pod had stopped before, so this can only explain that. */
    int32_t exit_code;
    char failed_pod[JM_POD_NAME_SIZE]; /* If it failed by itself. */
    struct jm_stop stop;
    char host[JM_KUBE_NAME_SIZE];
};

/* The top of a chain of owners. */
struct jm_kube_job {
    LIST_ENTRY(jm_kube_job) link, unjudged_link;
    LIST_HEAD(, jm_kube_pod) pods;
    struct jm_kube_tally *tally;
    size_t holders;
    bool exists; /* Not yet or no longer, if only what it owns is known. */
    bool needs_recall, is_unjudged;
    uint64_t *slots; /* Of the pods and Services that it has had; sorted. */
    size_t slot_count;

    /* What was seen. */
    struct jm_kube_job_facts facts;
    int32_t live, running, ready, succeeded, most_live;
    int32_t vacancies; /* Pods with no slot that were lost, and have no successor yet. */
    bool has_run;
    /* What waits to be judged; times are 0 for nothing. */
    struct jm_kube_blow blow;
    double begin_time, rise_time, fall_time, end_time;
    enum jm_watched_state ending;

    struct jm_watched watched; /* Its `time` is that of the last judgement's last change. */
    double recalled_time;      /* What came before this is in the record that it carries on. */
    uint64_t version;
    struct jm_kube_job_notes notes;
    const char *name;
    char id[];
};

struct jm_kube_pod {
    struct jm_kube_item item;
    LIST_ENTRY(jm_kube_pod) sibling;
    char *node; /* Or NULL. */
    double since_time, ready_change_time;
    int32_t restarts;
    enum jm_stop_reason reason;
    bool says_running, says_ready, failed, crashed;
    bool node_down, has_slot;
    bool has_struck;                      /* Since it last ran. */
    bool live, running, ready, succeeded; /* As its job counts it. */
    char name[];
};

/* One sight of an object. */
struct jm_kube_news {
    size_t resource;
    enum jm_kube_change change;
    const struct jm_kube_object *object; /* NULL if a list lacked it. */
    uint32_t round;
    uint32_t term; /* It counts if this is the present one. */
    double now;
};

struct jm_kube_shelf {
    LIST_HEAD(, jm_kube_item) items;
    uint32_t round; /* Rises with each list. */
    uint32_t whole_round;
    bool listing, listed, out_of_reach;
    bool is_baseline; /* Its next list only says where counting starts. */
    bool needs_sweep;
};

struct jm_kube {
    const struct jm_kube_schema *schema;
    struct jm_kube_shelf shelves[JM_KUBE_RESOURCES_MAX];
    struct jm_map items, tally_index, jobs_by_id, nodes_by_name;
    LIST_HEAD(, jm_kube_tally) tallies;
    LIST_HEAD(, jm_kube_job) jobs, unjudged;
    LIST_HEAD(, jm_kube_item) gone_owners;
    struct jm_map awaited_index;
    LIST_HEAD(, jm_kube_awaited) awaited;
    struct jm_kube_pool **pools;
    size_t pool_count;
    uint32_t term, terms; /* `term` is 0 while it does not count. */
    double term_time;
};

/* cluster.c */
/* Zeroed but for the item. NULL without memory. */
void *jm_kube_item_add(struct jm_kube *kube, const struct jm_kube_news *news, size_t size,
                       struct jm_kube_job *job);
void jm_kube_item_remove(struct jm_kube *kube, struct jm_kube_item *item);
struct jm_kube_item *jm_kube_item_find(const struct jm_kube *kube, const char *uid);
/* `job` is that of its owner, or NULL. */
int jm_kube_apply(struct jm_kube *kube, const struct jm_kube_news *news, struct jm_kube_job *job);
/* When a change happened: by its stamp if the news is late, and else now. */
double jm_kube_when(const struct jm_kube_news *news, double stamp, double earliest);

/* series.c */
struct jm_kube_tally *jm_kube_tally(struct jm_kube *kube, const char *namespace, const char *kind,
                                    double now);
void jm_kube_count(const struct jm_kube *kube, const struct jm_kube_news *news,
                   struct jm_kube_tally *tally, enum jm_kube_counter counter, double amount);
/* Forgets those that have long had no job, or with INFINITY all. */
void jm_kube_tallies_expire(struct jm_kube *kube, double now);

/* owners.c: an object may be seen before its owner, since each resource has its own watch. */
int jm_kube_await_owner(struct jm_kube *kube, const struct jm_kube_news *news);
int jm_kube_owner_came(struct jm_kube *kube, const char *uid, struct jm_kube_job *job);
/* Stops waiting for those that are overdue. */
void jm_kube_awaited_expire(struct jm_kube *kube, double now);
void jm_kube_awaited_free(struct jm_kube *kube);

/* jobs.c. For each `take`, `item` is NULL if the object is new, and `job` is its owner's. */
int jm_kube_take_job(struct jm_kube *kube, const struct jm_kube_news *news,
                     struct jm_kube_item *item, struct jm_kube_job *job);
/* Stands in for the owner of the news' object, which was never seen. NULL without memory. */
struct jm_kube_job *jm_kube_add_unseen_job(struct jm_kube *kube, const struct jm_kube_news *news);
void jm_kube_job_release(struct jm_kube *kube, struct jm_kube_job *job);
/* Whether the job has had it before. */
bool jm_kube_job_fill_slot(struct jm_kube_job *job, uint64_t slot);
void jm_kube_gone_owners_expire(struct jm_kube *kube, double now);

/* attempts.c */
void jm_kube_job_touch(struct jm_kube *kube, struct jm_kube_job *job);
void jm_kube_job_strike(struct jm_kube_job *job, const struct jm_kube_blow *blow);
/* Judges the jobs that were touched, unless a list is half read. */
void jm_kube_judge(struct jm_kube *kube, double now);

/* pods.c */
int jm_kube_take_pod(struct jm_kube *kube, const struct jm_kube_news *news,
                     struct jm_kube_item *item, struct jm_kube_job *job);
void jm_kube_pod_unlink(struct jm_kube_item *item);
/* `why` is NULL if the node is back. */
void jm_kube_pods_follow_node(struct jm_kube *kube, const char *node, const char *why, double time);

/* belongings.c: Services, budgets, pod groups and Events. */
int jm_kube_take_belonging(struct jm_kube *kube, const struct jm_kube_news *news,
                           struct jm_kube_item *item, struct jm_kube_job *job);
int jm_kube_take_event(struct jm_kube *kube, const struct jm_kube_news *news,
                       struct jm_kube_item *item);

/* nodes.c */
int jm_kube_take_node(struct jm_kube *kube, const struct jm_kube_news *news,
                      struct jm_kube_item *item);
bool jm_kube_node_is_down(const struct jm_kube *kube, const char *name);
void jm_kube_pools_zero_counts(struct jm_kube *kube);
void jm_kube_pools_expire(struct jm_kube *kube, double now);

#endif
