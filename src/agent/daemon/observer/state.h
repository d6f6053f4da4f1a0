/* What the observer's files share. All of it belongs to the loop's thread.
 *
 * The runtime folder is shared memory, so it is read on the loop, for a bounded time at each tick.
 * The archive and other processes' memory may hang, and are read on the two queues. */
#ifndef JM_AGENT_DAEMON_OBSERVER_STATE_H
#define JM_AGENT_DAEMON_OBSERVER_STATE_H

#include "agent/daemon/daemon.h"
#include "agent/daemon/observer/accounts.h"
#include "agent/daemon/views.h"
#include "base/clock.h"
#include "metrics/profile.h"

struct jm_observer {
    struct jm_daemon *daemon;
    struct jm_steady_clock clock;
    char *proc_root;
    struct jm_feed feed;
    struct jm_queue *archive_queue;
    struct jm_queue *process_queue;
    struct jm_watch *advance_timer;

    struct jm_accounts accounts;
    struct jm_followed **parts;
    size_t part_count;
    size_t next_part; /* Where a tick that ran out of time stopped. */
    struct jm_map parts_by_key;
    struct jm_map claims;    /* By job id. */
    struct jm_profile total; /* The series and usage of every part that was ever followed. */

    struct jm_runtime_folders *folders;
    struct jm_mirror **mirrors;
    size_t mirror_count;
    struct jm_map mirrors_by_inode;
    bool has_restored_runs;       /* Some may never find their folders again. */
    struct jm_map loose_segments; /* By path. */
    struct jm_slurm_watch *slurm;
    struct jm_observer_record *record;

    struct jm_buffer scratch;
    double damaged_files;
    double diverted_parts;
};

#endif
