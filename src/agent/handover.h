/* What a finished part leaves for a daemon: its folder under another name, with its last checkpoint
 * and its events. The daemon removes it. If none does, later runs keep their number small. */
#ifndef JM_AGENT_HANDOVER_H
#define JM_AGENT_HANDOVER_H

#include <stdbool.h>

#include "agent/part_folder.h"

/* The names of these folders sort by age, and before those of parts that go on. */
#define JM_HANDOVER_PREFIX "done-"
/* Of one user. */
#define JM_HANDOVER_MAX_FOLDERS 1000
#define JM_HANDOVER_MAX_BYTES (64 << 20)
#define JM_HANDOVER_SECONDS 3600

/* The caller is alone in the folder. False if it stays where it is, as when nobody wants it. */
bool jm_handover_give(const struct jm_part_folder *folder);

/* Removes some of this user's folders that have waited too long for a daemon that is not there. */
void jm_handover_sweep(const char *runtime_dir);

#endif
