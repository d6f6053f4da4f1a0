/* How the runs of a part make themselves known to its holder: each keeps one record in the part's
 * folder, and the holder removes it once it has saved the run's end. */
#ifndef JM_AGENT_ROSTER_H
#define JM_AGENT_ROSTER_H

#include <stdbool.h>

#include "agent/part_folder.h"
#include "metrics/profile.h"

/* Writes the record of `run`, with the parameters in `known`. */
int jm_roster_post(const struct jm_part_folder *folder, const struct jm_run *run,
                   const struct jm_profile *known, struct jm_error *err);

/* Whether one of this process's ancestors, above `supervisor`, is a run of the part. */
bool jm_roster_has_ancestor(const struct jm_part_folder *folder, struct jm_process_id supervisor);

/* Each returns whether the profile learnt of an end. */
bool jm_roster_enter(struct jm_profile *profile, const struct jm_run *run,
                     const struct jm_profile *known);
bool jm_roster_read(const struct jm_part_folder *folder, struct jm_profile *profile);
/* Ends, at the last heartbeat, the runs that were killed together with their recorder. */
bool jm_roster_mark_lost(struct jm_profile *profile);

bool jm_roster_has_unsaved_end(const struct jm_part_folder *folder);

/* Removes the records of the runs that `saved` has as ended. */
void jm_roster_clear(const struct jm_part_folder *folder, const struct jm_profile *saved);

/* Whether a run that lives has yet to post its end. `space` is that of the part's processes. */
bool jm_roster_has_going_run(const struct jm_part_folder *folder, uint64_t space);

#endif
