/* The parts and logs of which the root may lack something, kept across a member's restart.
 *
 * NODE_DIR/unsent is the line "jobmeter-unsent 1", and then a job id and a name for each, as from
 * jm_wire_put_text(). Reading and writing it block. */
#ifndef JM_AGENT_DAEMON_CLUSTER_UNSENT_H
#define JM_AGENT_DAEMON_CLUSTER_UNSENT_H

#include "base/buffer.h"
#include "base/error.h"

/* Starts `list` if it is empty. */
void jm_unsent_add(struct jm_buffer *list, const char *job_id, const char *name);
/* An empty list removes the file. */
int jm_unsent_save(const char *node_dir, const struct jm_buffer *list, struct jm_error *err);
/* No file is an empty list. -ENOTSUP if a newer jobmeter wrote it; after -EBADMSG, those before the
 * damage have been visited. */
int jm_unsent_load(const char *node_dir,
                   void (*visit)(void *context, const char *job_id, const char *name),
                   void *context, struct jm_error *err);

#endif
