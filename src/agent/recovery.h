/* Clears the runtime folder of what killed runs left in it, and saves what they had not. */
#ifndef JM_AGENT_RECOVERY_H
#define JM_AGENT_RECOVERY_H

#include <stdbool.h>

#include "agent/part_folder.h"

/* Notes in the folder where its part belongs, so that a later run can save it there. */
void jm_recovery_prepare(const struct jm_part_folder *folder, const char *state_dir,
                         const char *part);

/* Recovers every abandoned part of this user. Waits for their archives, each up to a deadline.
 * Returns false if that left a thread stuck. */
bool jm_recover_parts(const char *runtime_dir);

/* Removes the user's own default runtime folder, unless something is using it. */
void jm_remove_idle_runtime_dir(const char *runtime_dir);

#endif
