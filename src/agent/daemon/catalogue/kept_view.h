/* Views of finished jobs that are slow to build, kept in the daemon's folder until the job changes.
 * Any call may block, and any thread may make it. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_KEPT_VIEW_H
#define JM_AGENT_DAEMON_CATALOGUE_KEPT_VIEW_H

#include "report/view.h"

/* Appends the job's view as JSON: the kept one, or a new one. Returns as jm_view_build() does. */
int jm_kept_view_get(const char *node_dir, const struct jm_report_source *source,
                     struct jm_buffer *out, struct jm_error *err);

void jm_kept_view_forget(const char *node_dir, const char *job_id);

#endif
