/* The holder's watch on its part's progress. It always keeps the pulse. Only where `run` was given
 * --hang-after or --on-hang does it also judge, and ask other nodes through the archive. */
#ifndef JM_AGENT_HANG_WATCH_H
#define JM_AGENT_HANG_WATCH_H

#include "agent/keeper.h"
#include "agent/plan.h"

struct jm_hang_watch;

/* The arguments must outlive it. NULL without memory, which all of these accept. */
struct jm_hang_watch *jm_hang_watch_create(const struct jm_plan *plan, struct jm_keeper *keeper);
void jm_hang_watch_destroy(struct jm_hang_watch *watch);

/* Call it after each tick's sample. It never waits. Returns whether it gave a new order. */
bool jm_hang_watch_tick(struct jm_hang_watch *watch);

/* Its latest order (store/hang_order.h), which is also JM_PART_HANG in the part's folder; or NULL.
 */
const struct jm_buffer *jm_hang_watch_order(const struct jm_hang_watch *watch);

/* Whether an order names this run, whose ranks may have died with their peers before it came. Waits
 * a moment at most. */
bool jm_hang_was_ordered(const struct jm_plan *plan, const struct jm_part_folder *folder,
                         const char *job_id);

#endif
