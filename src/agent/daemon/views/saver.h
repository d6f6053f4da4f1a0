/* Decides when each part is traced and saved. */
#ifndef JM_AGENT_DAEMON_VIEWS_SAVER_H
#define JM_AGENT_DAEMON_VIEWS_SAVER_H

#include "agent/daemon/views/batch.h"

/* Visits the open parts that are due, as far as their budgets go. */
void jm_saver_tick(struct jm_views *views, double elapsed_seconds);

/* Starts the last save of the next parts that have ended, unless some are being saved. */
void jm_saver_save_ended(struct jm_views *views);

/* Saves what has changed of a job's parts, which may be NULL, and if `own_traces` of main and the
 * node. `written` finds the profile of each part in the batch, and may take it. Returns the bytes
 * of the batch, or -EBUSY or -ENOMEM, and then calls nothing. */
ssize_t jm_saver_catch_up(struct jm_views *views, struct jm_viewed_job *job, bool own_traces,
                          void (*written)(void *context, struct jm_save_batch *batch),
                          void *context);

/* Saves everything and closes the traces. False if the archive does not answer. */
bool jm_saver_flush(struct jm_views *views, int64_t patience_ns);

#endif
