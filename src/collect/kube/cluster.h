/* What is known of a cluster, kept up from its objects. It does no I/O and reads no clock: `now` is
 * Unix seconds. Everything is keyed by UID, so an object that is seen twice changes nothing. */
#ifndef JM_COLLECT_KUBE_CLUSTER_H
#define JM_COLLECT_KUBE_CLUSTER_H

#include "collect/kube/object.h"
#include "metrics/series.h"
#include "metrics/watched.h"

struct jm_kube;

/* The schema must outlast it. A `resource` below is an index of the schema's. NULL without memory.
 */
struct jm_kube *jm_kube_create(const struct jm_kube_schema *schema);
void jm_kube_destroy(struct jm_kube *kube);

/* Counts from zero. Each resource's next list is where it starts from, but for objects that were
 * created after `server_time`. Until that list, it must be given no watch's events. */
void jm_kube_start_counting(struct jm_kube *kube, double server_time);
void jm_kube_stop_counting(struct jm_kube *kube);

enum jm_kube_change {
    JM_KUBE_LISTED,
    JM_KUBE_ADDED,
    JM_KUBE_MODIFIED,
    JM_KUBE_DELETED,
};

/* 0, or -ENOMEM, after which the resource should be listed again. */
int jm_kube_take(struct jm_kube *kube, size_t resource, enum jm_kube_change change,
                 const struct jm_kube_object *object, double now);

void jm_kube_list_begin(struct jm_kube *kube, size_t resource);
/* If it is whole, what it lacked has been deleted. */
void jm_kube_list_end(struct jm_kube *kube, size_t resource, bool whole, double now);
/* It is not installed, or may not be read. What is known of it stays. */
void jm_kube_out_of_reach(struct jm_kube *kube, size_t resource, double now);

/* About once a second. */
void jm_kube_tick(struct jm_kube *kube, double now);

/* Jobs. A handle lasts until the next call that is given an object or a time. */

struct jm_kube_job;

struct jm_kube_job_view {
    const char *id, *namespace, *name;
    struct jm_watched watched; /* Its stays are borrowed. */
    int32_t pods, ready_pods;
    bool exists;
    bool needs_recall; /* It may have a record from before, and waits for jm_kube_recall(). */
    uint64_t version;  /* Rises when more has changed than the time. */
};

/* The first for NULL. Deleted ones stay for a few minutes. */
struct jm_kube_job *jm_kube_next_job(struct jm_kube *kube, const struct jm_kube_job *job);
struct jm_kube_job *jm_kube_find_job(struct jm_kube *kube, const char *uid);
/* The job of a pod that has not ended, or NULL. */
struct jm_kube_job *jm_kube_job_of_pod(struct jm_kube *kube, const char *uid);
struct jm_kube_job_view jm_kube_job_view(const struct jm_kube_job *job, double now);

/* Carries on from the record, which it takes over; one with no state is none. */
void jm_kube_recall(struct jm_kube *kube, struct jm_kube_job *job, struct jm_watched *record,
                    double now);

/* Ends a record that goes on, if the whole list of its kind lacks its job. Says whether it did. */
bool jm_kube_end_if_gone(const struct jm_kube *kube, struct jm_watched *record);

/* Its GPUs were measured, and all were in use for so many more seconds. */
void jm_kube_job_add_use(struct jm_kube_job *job, double seconds);

/* Room for the caller's own notes, all zeroes at first. */
struct jm_kube_job_notes {
    uint64_t saved_version;
    double saved_time;
    double retry_time;
    double least_use, use_time;
};
struct jm_kube_job_notes *jm_kube_job_notes(struct jm_kube_job *job);

/* Node pools. */

#define JM_KUBE_LOSSES(X) X(not_ready) X(unreachable) X(preempted) X(deleted)
enum jm_kube_loss {
#define X(name) JM_LOSS_##name,
    JM_KUBE_LOSSES(X)
#undef X
    JM_LOSS_COUNT,
};

struct jm_kube_pool_view {
    const char *name;
    int32_t nodes, ready_nodes;
    bool available;
    double availability; /* NAN at first. */
    double interruptions[JM_LOSS_COUNT];
    double recoveries, recovery_seconds;
};

/* False past the last. */
bool jm_kube_pool(const struct jm_kube *kube, size_t index, double now,
                  struct jm_kube_pool_view *out);

/* Adds nothing unless it counts, and only counters unless it `is_current`. */
void jm_kube_add_series(struct jm_kube *kube, bool is_current, double now,
                        struct jm_series_set *into);

#endif
