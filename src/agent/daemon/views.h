/* What the daemon knows of each job, of all jobs together, and of this node.
 *
 * A job is the merge of its parts. Other services own the parts that are alive, and tell the views
 * of them; the views sum them when asked, trace them, and put them into the archive. */
#ifndef JM_AGENT_DAEMON_VIEWS_H
#define JM_AGENT_DAEMON_VIEWS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "agent/daemon/daemon.h"
#include "metrics/profile.h"
#include "report/report.h"

#define JM_MAIN_VIEW "main"
#define JM_NO_OWNER ((uid_t)-1)

/* Feeding. Callbacks run on the loop, and those that merge return 0 or -ENOMEM. */

struct jm_part_source {
    /* Merges its present totals into `into`. */
    int (*add_series)(void *context, struct jm_series_set *into);
    /* Appends its profile, as jm_profile_encode() does. */
    int (*encode)(void *context, struct jm_buffer *out);
    /* After jm_views_end_part(): the archive has it on disk, and the views ask no more. */
    void (*released)(void *context);
};

/* Merges the series that a part with this profile gives. 0 or -ENOMEM. */
int jm_views_add_profile(const struct jm_profile *profile, struct jm_series_set *into);

struct jm_part_spec {
    const char *job_id;
    const char *part; /* Its name in the archive, so that it counts once whoever saves it. */
    uid_t owner;
    bool pushed;          /* /metrics shows its groups, and so not the part. */
    bool saved_elsewhere; /* A `run` writes it, and its trace, to this very archive. */
    const struct jm_part_source *source;
    void *context;
};

struct jm_part;

/* Copies the texts. 0 or -ENOMEM. A part that is still open when the daemon stops is saved as it
 * stands, and may be opened again by the next. */
int jm_views_open_part(struct jm_views *views, const struct jm_part_spec *spec,
                       struct jm_part **out);
/* Its totals have changed. Costs a few stores. */
void jm_views_touch_part(struct jm_part *part);
/* It is `saved_elsewhere` no longer. */
void jm_views_save_part_here(struct jm_part *part);
/* Its totals are final. The handle must not be used again. */
void jm_views_end_part(struct jm_part *part);
/* Appends whole lines to the part's event log in the archive. `done` is called on the loop. */
int jm_views_add_events(struct jm_part *part, const void *lines, size_t size,
                        void (*done)(void *context, int code), void *context);

/* The same for a job that needs no part, in a log of this daemon's. Either code is -EPERM if
 * `sender` may not write to that job. After a failure, such as -EBUSY, neither calls `done`. */
int jm_views_post_events(struct jm_views *views, const char *job_id, uid_t sender,
                         const void *lines, size_t size, void (*done)(void *context, int code),
                         void *context);

/* From now on other daemons' parts reach the sums only as merged totals, in parts of that name. */
void jm_views_become_root(struct jm_views *views);

/* Another service has written to the job's folder. With `has_events`, its goodput is followed. */
void jm_views_note_stored(struct jm_views *views, const char *job_id, bool has_events);

enum jm_part_event {
    JM_ON_PART_OPENED,   /* Its source must not be asked yet. JM_ON_PART_CHANGED follows. */
    JM_ON_PART_CHANGED,  /* Since the feeds were last told so, which is at most once a tick. */
    JM_ON_PART_ENDED,    /* At once, and in place of a last change. */
    JM_ON_PART_RELEASED, /* Its source must not be asked again, and the spec is about to be freed.
                          */
};

/* False for root and the daemon's own user, who could write the archive themselves. */
bool jm_user_is_confined(uid_t user);
/* Asks the archive whether the job is another user's. `done` follows on the loop, unless this
 * fails.
 */
int jm_views_check_sender(struct jm_views *views, const char *job_id, uid_t sender,
                          void (*done)(void *context, bool allowed), void *context);

/* Any callback may be NULL. It stays in place until the daemon stops. */
struct jm_feed {
    /* Merges the sum of all the parts that it ever opened, for `main`. */
    int (*add_total)(void *context, struct jm_series_set *into);
    /* Merges its series of this node. */
    int (*add_node)(void *context, struct jm_series_set *into);
    /* Something of the job changed since the last tick. */
    void (*job_changed)(void *context, const char *job_id);
    /* The last of the job's parts that were not pushed has ended. */
    void (*job_ended)(void *context, const char *job_id);
    /* The job, which has lingered for that long, can be read for the last time. */
    void (*job_leaving)(void *context, const char *job_id, double idle_seconds);
    /* The job's files in the archive have changed: a part's first or last save, or its events. */
    void (*job_saved)(void *context, const char *job_id);
    /* Lines were posted to this log of the job's. */
    void (*events_posted)(void *context, const char *job_id, const char *log);
    /* Follows every part; a feed that is added late is told of those that are there. The spec keeps
     * its address until it is released. Another part may open by the name of one that has ended,
     * and carry on its totals. It must not open or end a part. */
    void (*part_event)(void *context, enum jm_part_event event, const struct jm_part_spec *part);
    /* As jm_views_tell_resumed() was called. */
    void (*part_resumed)(void *context, const char *job_id, const char *part,
                         const struct jm_series_set *counted);
    void *context;
};
int jm_views_add_feed(struct jm_views *views, const struct jm_feed *feed);
/* Tells the feeds of the parts that have changed. The tree calls it at each tick, after the
 * services that touch parts. */
void jm_views_tell_parts(struct jm_views *views);
/* A part that is about to open carries on from totals that `main` has had before. */
void jm_views_tell_resumed(struct jm_views *views, const char *job_id, const char *part,
                           const struct jm_series_set *counted);

/* Reading memory: the jobs with an open part, and for a while those that have ended. */

struct jm_job_view {
    const char *id;
    uid_t owner;
    bool running;
    bool whole; /* What the archive held of it from before has been read, and is in its sums. */
    double start_time;
    uint64_t version; /* Rises with each change. */
};

/* NULL if it is not in memory. It lasts until control returns to the loop. */
const struct jm_job_view *jm_views_job(const struct jm_views *views, const char *job_id);
/* A negative return ends the visit with that code. */
int jm_views_each_job(const struct jm_views *views,
                      int (*visit)(void *context, const struct jm_job_view *job), void *context);

enum jm_job_share {
    JM_SHARE_ALL,
    JM_SHARE_NOT_PUSHED,
};

/* Each merges into `into`. A job's series include its goodput; -ENOENT if it is not in memory. */
int jm_views_add_job(struct jm_views *views, const char *job_id, enum jm_job_share share,
                     struct jm_series_set *into);
int jm_views_add_main(struct jm_views *views, struct jm_series_set *into);
int jm_views_add_node(struct jm_views *views, struct jm_series_set *into);

/* Reading the archive too, which may hang. */

/* The archive, with the parts in memory in place of its copies of them. */
struct jm_job_reading {
    const char *state_dir;
    const char *job_id;
    const struct jm_report_source *report; /* For jm_report_build(). */
    const char *node_dir;
};

/* Merges all of the job's series, as jm_views_add_job() would had it all been in memory. From
 * `work` alone. -ENOENT if there is no such job. */
int jm_job_reading_add_series(const struct jm_job_reading *reading, struct jm_series_set *into,
                              struct jm_error *err);

struct jm_archive_task {
    const char *job_id; /* Copied. NULL if the task is about no one job. */
    /* On a worker, after the job's trace has been brought up to date. */
    void (*work)(void *context, const struct jm_job_reading *reading);
    /* On the loop, if the work is not done within a few seconds. May be NULL. */
    void (*late)(void *context);
    /* On the loop after `work`, always. */
    void (*done)(void *context);
    void *context;
};

/* -EBUSY if too many wait, and then nothing is called. */
int jm_views_read(struct jm_views *views, const struct jm_archive_task *task);

/* The traces of `main` and of the node are read as those of two jobs in the daemon's `node_dir`.
 * A task with that job's id, or with none, finds them up to date. */
#define JM_NODE_TRACE "node"

#endif
