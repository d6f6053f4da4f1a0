/* How a daemon tells `run` that it watches a runtime folder, and what `run` then leaves for it.
 *
 * The daemon holds a read lock on the folder, over the bytes numbered as the users whose files it
 * can read. Nobody can take a write lock on a folder, and asking takes none, so neither side waits.
 */
#ifndef JM_JOB_WATCHER_H
#define JM_JOB_WATCHER_H

#include <stdbool.h>

/* The daemon leaves this empty file in a part's folder, to be served even if it has to restart. */
#define JM_WATCHED_MARK "watched"
/* A member of a tree leaves this one in the runtime folder, since its root is owed the parts that
 * come and go while it is down. */
#define JM_MEMBER_MARK "member"

/* Lasts until the descriptor is closed. 0 or a negative errno. */
int jm_watcher_announce(int runtime_fd);

/* Whether a daemon that can read this user's files is there, though it may be stopped. */
bool jm_watcher_is_present(int runtime_fd);

/* Whether a daemon is present or expected back, or has begun to follow this part. */
bool jm_part_is_watched(int part_fd);

#endif
