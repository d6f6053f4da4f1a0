/* Each pushed job as a part in the views, from its first push until the archive has its end. */
#ifndef JM_AGENT_DAEMON_PUSHED_PARTS_H
#define JM_AGENT_DAEMON_PUSHED_PARTS_H

#include "agent/daemon/daemon.h"
#include "collect/push/gateway.h"

struct jm_pushed_parts;

/* NULL without memory. */
struct jm_pushed_parts *jm_pushed_parts_create(struct jm_daemon *daemon);
void jm_pushed_parts_destroy(struct jm_pushed_parts *parts);

/* For the gateway's hooks by these names. */
void jm_pushed_parts_changed(struct jm_pushed_parts *parts, struct jm_pushed_job *job);
void jm_pushed_parts_ended(struct jm_pushed_parts *parts, struct jm_pushed_job *job);
void jm_pushed_parts_forgotten(struct jm_pushed_job *job);

/* Until this is called the gateway is replaying, and the views are told nothing. */
void jm_pushed_parts_start(struct jm_pushed_parts *parts, struct jm_gateway *gateway);

/* Tries again whatever failed for lack of memory or disk. */
void jm_pushed_parts_tick(struct jm_pushed_parts *parts);

/* From now on, jm_pushed_parts_expire() looks at the job's groups. */
void jm_pushed_parts_linger(struct jm_pushed_parts *parts, const char *job_id, double now);
/* Deletes such groups if both that and their last push came before `time`. Returns how many. */
size_t jm_pushed_parts_expire(struct jm_pushed_parts *parts, double time);

/* Jobs that have ended and wait for the archive. */
size_t jm_pushed_parts_unsaved(const struct jm_pushed_parts *parts);

/* Calls back at once, or, while many do, when they are fewer or after a short while. That slows
 * those who end jobs faster than the archive takes them, and so keeps memory flat. */
void jm_pushed_parts_pace(struct jm_pushed_parts *parts, jm_callback *call, void *context);
/* Makes all such calls now. */
void jm_pushed_parts_stop_pacing(struct jm_pushed_parts *parts);

bool jm_pushed_parts_all_in_views(const struct jm_pushed_parts *parts);

#endif
