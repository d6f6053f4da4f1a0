/* The tree service's own state, for the files of this folder to share. */
#ifndef JM_AGENT_DAEMON_TREE_STATE_H
#define JM_AGENT_DAEMON_TREE_STATE_H

#include "agent/daemon/tree.h"
#include "agent/daemon/tree/figures.h"
#include "agent/daemon/views.h"

#define JM_TREE_PATH "/api/v1/tree/"
#define JM_TREE_TYPE "application/vnd.jobmeter.tree"
/* In a join's query: the node listens on every address, so the one that it came from will do. */
#define JM_TREE_ANY_HOST "any-host"
/* Answers a join that was sent to a member. */
#define JM_HTTP_MISDIRECTED 421

struct jm_tree {
    struct jm_daemon *daemon;
    struct jm_uplink *uplink; /* A member's. */
    struct jm_hub *hub;       /* A root's, once it has had a member. */
    struct jm_roll *roll;     /* The same. */
    struct jm_node_notes *node_notes;
    struct jm_feed feed;
    struct jm_cpu_meter cpu;
    const struct jm_note_feed **feeds;
    size_t feed_count;
    void (*job_changed)(void *context, struct jm_cluster_job *job);
    void *job_context;
    bool leaving, stopping;
    uint64_t received[JM_TREE_JOIN + 1], received_bytes, refused;
};

/* Makes the hub and the roll, unless they are there. Reads their files. */
int jm_tree_become_root(struct jm_tree *tree, struct jm_error *err);

const char *jm_tree_channel_name(enum jm_tree_channel channel);

/* The core's `reply` hook: the asker is a request. */
void jm_tree_reply(void *context, void *asker, struct jm_span message);

/* Has the timer fire at a monotonic time, or with INT64_MAX never. */
void jm_tree_wake_at(struct jm_watch *timer, int64_t time_ns);

#endif
