/* The runtime folders that the daemon watches. While one does not change, it costs a stat a tick.
 */
#ifndef JM_AGENT_DAEMON_OBSERVER_FOLDERS_H
#define JM_AGENT_DAEMON_OBSERVER_FOLDERS_H

#include <dirent.h>

#include "agent/daemon/observer/state.h"

/* Sets `observer->folders`, makes the daemon's own runtime folder, and opens all that exist. */
int jm_runtime_folders_open(struct jm_observer *observer, struct jm_error *err);
void jm_runtime_folders_destroy(struct jm_runtime_folders *folders);

/* Offers what is new in them to loose.h and mirror.h, until the deadline. The next call goes on
 * from there. Returns whether it has come to the end of every folder. */
bool jm_runtime_folders_list(struct jm_runtime_folders *folders, int64_t deadline_ns);

/* The descriptor of the folder that `path` lies in, good until the next listing; or -1. */
int jm_runtime_folder_of(const struct jm_runtime_folders *folders, const char *path);

/* Lists an open folder, which stays open. NULL if that fails. */
DIR *jm_list_folder(int fd);

#endif
