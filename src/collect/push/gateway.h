/* Pushed groups, and each job's sum of them. No I/O: what must outlast the process is handed to
 * the caller as records, from which a new gateway is rebuilt. Times are Unix seconds. */
#ifndef JM_COLLECT_PUSH_GATEWAY_H
#define JM_COLLECT_PUSH_GATEWAY_H

#include <stdbool.h>
#include <stddef.h>

#include "formats/prometheus.h"
#include "metrics/series.h"

struct jm_gateway;
struct jm_pushed_job;

struct jm_gateway_limits {
    size_t series_per_job;
    size_t series;
    size_t bytes; /* Of memory for groups, their jobs and their sums. */
};

struct jm_gateway_hooks {
    /* Stores a record before its change is made. A negative return refuses the change. */
    int (*log)(void *context, const void *record, size_t size, struct jm_error *err);
    /* The job is new or its sum has changed; also while replaying. On every push, so be quick. */
    void (*changed)(void *context, struct jm_pushed_job *job);
    /* The job's last group has gone, and it has ended: a later push starts another by its id. It
     * can be read until jm_gateway_forget(). Also while replaying. */
    void (*ended)(void *context, struct jm_pushed_job *job);
    void *context;
    /* The job is about to be freed; also while replaying. May be NULL. */
    void (*forgotten)(void *context, struct jm_pushed_job *job);
};

int jm_gateway_create(struct jm_gateway_hooks hooks, struct jm_gateway **out);
void jm_gateway_destroy(struct jm_gateway *gateway);
/* Replaying ignores them. */
void jm_gateway_set_limits(struct jm_gateway *gateway, struct jm_gateway_limits limits);

enum jm_push_verb {
    JM_PUSH_REPLACE_GROUP,    /* PUT */
    JM_PUSH_REPLACE_FAMILIES, /* POST */
    JM_PUSH_MERGE,            /* /aggregate */
    JM_PUSH_DELETE,
};

struct jm_push {
    enum jm_push_verb verb;
    const struct jm_label
        *key; /* Sorted by name, each name once, with a `job` that is not empty. */
    size_t key_count;
    enum jm_wire_format format;
    const char *body;
    size_t body_size;
    double time;
};

/* All or nothing. Fails with -EBADMSG for a bad push, -E2BIG for one that is too large by itself,
 * -EDQUOT at a limit, which it names, or as `log` did. As in the Pushgateway, a bad push that
 * parses sets its group's failure time, and makes the group if need be. */
int jm_gateway_push(struct jm_gateway *gateway, const struct jm_push *push, struct jm_error *err);

/* Deletes the groups last pushed before `time`: one job's, or with NULL all. Quick when there are
 * none. Returns their number, or fails as `log` did. */
int jm_gateway_expire(struct jm_gateway *gateway, const char *job_id, double time);

/* Applies what `log` or `write` was given, in the same order. -EBADMSG if it makes no sense. */
int jm_gateway_replay(struct jm_gateway *gateway, const void *record, size_t size);
/* Writes the whole state as records. Those logged afterwards follow on from either these or the
 * earlier ones, so a snapshot that fails to be stored does no harm. */
int jm_gateway_snapshot(struct jm_gateway *gateway,
                        int (*write)(void *context, const void *record, size_t size),
                        void *context);

/* Belongs to the gateway. */
struct jm_pushed_job {
    const char *id;
    char launch[17]; /* Random hex digits, the same after a replay. */
    double start_time, last_time;
    void *user; /* The caller's; NULL at first. */
};

/* The one that has not ended, or NULL. */
struct jm_pushed_job *jm_gateway_job(const struct jm_gateway *gateway, const char *id);
/* Frees an ended job, whose sum is now kept elsewhere. Fails as `log` did. */
int jm_gateway_forget(struct jm_gateway *gateway, struct jm_pushed_job *job);

/* Merge sums into `into`, keyed without the groups' labels: one job's, or that of all jobs, the
 * forgotten too. A counter or histogram in them never falls; a summary is its two counters. The
 * total's gauges have no history, and it drops old series as cells.h says. 0 or -ENOMEM. */
int jm_gateway_add_job_sum(const struct jm_pushed_job *job, struct jm_series_set *into);
int jm_gateway_add_total(const struct jm_gateway *gateway, struct jm_series_set *into);

/* Reading groups. What these give lasts until the gateway next changes. */
struct jm_pushed_family {
    const char *name;
    const char *help; /* Or NULL. */
    enum jm_metric_type type;
};

/* Sorted by name, with push_time_seconds and push_failure_time_seconds. 0 or -ENOMEM. */
int jm_gateway_families(struct jm_gateway *gateway, const struct jm_pushed_family *const **out,
                        size_t *count);
/* Appends its sample lines from every group, as jm_metric_write_lines() would, but faster. */
void jm_gateway_write_lines(const struct jm_gateway *gateway, const struct jm_pushed_family *family,
                            struct jm_buffer *out);
/* Visits each of its metrics, with the group's labels. The metric lasts for the call. */
int jm_gateway_each_metric(const struct jm_gateway *gateway, const struct jm_pushed_family *family,
                           int (*visit)(void *context, const struct jm_metric *metric),
                           void *context);

struct jm_group_visitor {
    void (*group)(void *context, const struct jm_label *key, size_t key_count, bool last_push_ok);
    /* Each family of the last group, and when it was pushed. */
    void (*family)(void *context, const struct jm_family *family, double time);
    void *context;
};
int jm_gateway_each_group(const struct jm_gateway *gateway, struct jm_group_visitor visitor);

struct jm_gateway_size {
    size_t jobs, groups, series, bytes;
};
struct jm_gateway_size jm_gateway_size(const struct jm_gateway *gateway);

#endif
