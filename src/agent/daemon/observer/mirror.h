/* Follows the parts of `jobmeter run` through their folders: the checkpoint for the profile, and
 * the segments for counts that are fresher. */
#ifndef JM_AGENT_DAEMON_OBSERVER_MIRROR_H
#define JM_AGENT_DAEMON_OBSERVER_MIRROR_H

#include "agent/daemon/observer/state.h"

/* `path` names a part's folder in the open runtime folder. False if it has to be offered again. */
bool jm_mirror_offer(struct jm_observer *observer, int runtime_fd, const char *path);

/* Makes a part of each folder that has got its first checkpoint. `has_seen_all` is whether every
 * folder has been offered, so that a restored part which has none can go. */
void jm_mirrors_attach(struct jm_observer *observer, bool has_seen_all);

/* After the parts. */
void jm_mirrors_free(struct jm_observer *observer);

#endif
