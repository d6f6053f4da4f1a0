/* The root's side of the notes: a worker puts each batch of them into the archive. */
#ifndef JM_AGENT_DAEMON_CLUSTER_INBOX_H
#define JM_AGENT_DAEMON_CLUSTER_INBOX_H

#include "agent/daemon/cluster/merged.h"
#include "agent/daemon/tree.h"

struct jm_inbox {
    struct jm_daemon *daemon;
    struct jm_queue *queue;
    struct jm_merged_jobs *jobs;
    /* The rest starts as zeroes. */
    struct jm_note_feed feed;
    size_t waiting_bytes;
    uint64_t stored, refused;
};

/* Takes notes from now on. 0 or -ENOMEM. */
int jm_inbox_start(struct jm_inbox *inbox);

#endif
