/* `run --steps-from`: follows the user's log on a worker, and adds its events to the part's. */
#ifndef JM_AGENT_STEPS_FROM_H
#define JM_AGENT_STEPS_FROM_H

#include <stdbool.h>

#include "agent/part_folder.h"
#include "agent/plan.h"

struct jm_steps_from;

/* Call it before the job starts: it waits briefly to see what the log holds already. NULL if this
 * run has no log to follow, or no memory. The arguments must outlive it. */
struct jm_steps_from *jm_steps_from_start(const struct jm_plan *plan,
                                          const struct jm_part_folder *folder);

/* Reads the rest of the log, and sets `warning` if it gave no steps. Returns false if the worker is
 * stuck, and so was left as it is. Accepts NULL. */
bool jm_steps_from_finish(struct jm_steps_from *follower, struct jm_error *warning);

#endif
