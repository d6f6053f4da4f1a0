/* Segments that lie in a runtime folder itself, made by programs outside any `run`. All of one
 * job's make one part, which goes on from what the archive has of it. */
#ifndef JM_AGENT_DAEMON_OBSERVER_LOOSE_H
#define JM_AGENT_DAEMON_OBSERVER_LOOSE_H

#include "agent/daemon/observer/state.h"

/* `path` names a segment in the open folder. False if it has to be offered again later. */
bool jm_loose_offer(struct jm_observer *observer, int folder, const char *path);

#endif
