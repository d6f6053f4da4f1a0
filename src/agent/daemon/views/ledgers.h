/* What the archive tells of the jobs in memory: their goodput, and their parts from before. One
 * worker reads these, and appends the events that come through the daemon. */
#ifndef JM_AGENT_DAEMON_VIEWS_LEDGERS_H
#define JM_AGENT_DAEMON_VIEWS_LEDGERS_H

#include "agent/daemon/views/table.h"

/* Moves it to the end of a list, or with NULL out of any. */
void jm_ledgers_line_up(struct jm_viewed_job *job, struct jm_job_list *turns);
void jm_ledgers_note_stale(struct jm_views *views, struct jm_viewed_job *job);

/* Starts reading the jobs that are due, unless some are being read. */
void jm_ledgers_refresh(struct jm_views *views);

/* One job's reading, in three steps, of which the worker does the second. */
struct jm_refresh {
    struct jm_viewed_job *job;
    const struct jm_daemon *daemon;
    bool recalls, is_root;
    struct jm_buffer known; /* With `recalls`: the parts in memory, each between two slashes. */
    /* Results. */
    struct jm_past past;
    double start_time;
    int recall_code, ledger_code;
    struct jm_series_set goodput;
    double cpu_seconds;
};

void jm_refresh_begin(struct jm_views *views, struct jm_viewed_job *job, struct jm_refresh *out);
void jm_refresh_read(struct jm_refresh *refresh);
void jm_refresh_end(struct jm_views *views, struct jm_refresh *refresh);

/* For a root: whether a part in its archive is a member's, and so counts through the merged totals.
 * That is one with a summary, or one so fresh that its summary may yet come. */
bool jm_is_members_part(const struct jm_daemon *daemon, const struct jm_profile *profile);
/* Merges the series of a part or of a merged total. 0 or -ENOMEM. */
int jm_add_stored_part(const char *name, const struct jm_profile *profile,
                       struct jm_series_set *into);

/* Merges a ledger's series, after reading what is new. Blocks. Fails as jm_job_ledger_refresh(). */
int jm_add_goodput_series(struct jm_job_ledger *ledger, struct jm_series_set *into);

#endif
