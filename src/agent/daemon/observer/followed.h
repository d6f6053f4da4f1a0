/* A part that the observer follows, of any kind, from its discovery until the archive has it. */
#ifndef JM_AGENT_DAEMON_OBSERVER_FOLLOWED_H
#define JM_AGENT_DAEMON_OBSERVER_FOLLOWED_H

#include "agent/daemon/observer/state.h"
#include "agent/daemon/views.h"
#include "collect/gpu/ownership.h"

enum jm_follow_stage {
    JM_FOLLOW_UNNAMED,  /* Its kind has yet to say which job it is of. */
    JM_FOLLOW_NAMED,    /* It waits to claim that job. */
    JM_FOLLOW_CLAIMING, /* The archive is being asked. */
    JM_FOLLOW_CLAIMED,  /* It waits to be recorded, and to be opened in the views. */
    JM_FOLLOW_OPEN,
    JM_FOLLOW_ENDING, /* The views are putting it into the archive. */
    JM_FOLLOW_ENDED,
};

struct jm_followed;

/* A kind of part. Any callback may be NULL, but for `update` and `is_done`. */
struct jm_follower {
    const char *name; /* It is stored in the record. */
    size_t state_size;
    /* After a restart: takes up what `before_record` had put into `kept`. */
    int (*restore)(struct jm_followed *part);
    void (*before_record)(struct jm_followed *part);
    /* On the archive's queue, while it is claimed: reads what it continues from, or gives NULL. It
     * must not touch the part. */
    void *(*load)(const char *state_dir, const char *job_id, const char *part);
    /* Then on the loop. It owns `loaded`. */
    void (*resume)(struct jm_followed *part, void *loaded);
    void (*discard)(void *loaded);
    /* Every tick while it is open. Returns whether it goes on. */
    bool (*update)(struct jm_followed *part);
    /* Only where the daemon accounts for its GPUs: adds its processes to the list. */
    void (*list_pids)(const struct jm_followed *part, struct jm_pid_list *pids);
    /* Once it has ended and is recorded so: clears up, or calls jm_followed_reopen(). */
    bool (*is_done)(struct jm_followed *part);
    void (*free)(struct jm_followed *part);
};

struct jm_followed {
    struct jm_observer *observer;
    const struct jm_follower *kind;
    void *state; /* The kind's. It starts as zeroes. */
    enum jm_follow_stage stage;
    struct jm_account *account;
    uid_t owner;
    char name[NAME_MAX + 1]; /* In the archive. */
    /* Its series and usage change only through rise.h, so the total holds exactly these. */
    struct jm_profile profile;
    struct jm_profile kept; /* Whatever else the kind must have after a restart. */
    double charged_series, charged_bytes;
    bool saved_elsewhere;
    bool shows_node_series;
    uint64_t awaited_record; /* It neither opens nor is done before that one is on disk. */
    int64_t retry_ns;        /* It is neither claimed nor updated before then. */
    struct jm_claim *claim;
    struct jm_inquiry *inquiry;
    struct jm_job_gpus *gpus;
    struct jm_part *handle;
    char key[]; /* Finds it again after a restart. */
};

extern const struct jm_follower jm_follower_run, jm_follower_loose, jm_follower_slurm;

struct jm_followed *jm_followed_find(const struct jm_observer *observer, const char *key);
/* NULL without memory. */
struct jm_followed *jm_followed_add(struct jm_observer *observer, const struct jm_follower *kind,
                                    const char *key, uid_t owner);

/* Tells the views that it has changed. */
void jm_followed_touch(struct jm_followed *part);
void jm_followed_reopen(struct jm_followed *part);

/* For a part without a `run`: says in its profile whether it still goes, and when that was. */
void jm_followed_beat(struct jm_followed *part, double time, bool going);

/* Updates the open parts, until the deadline. */
void jm_followed_update_all(struct jm_observer *observer, int64_t deadline_ns);
/* Takes every part on to its next stage if it can: now, or soon. */
void jm_followed_advance_all(void *observer);
void jm_followed_advance_soon(struct jm_observer *observer);
bool jm_followed_any_opening(const struct jm_observer *observer);
void jm_followed_free_all(struct jm_observer *observer);

#endif
