/* What the holder of a part does on its clock: samples the job and the node, and keeps the trace.
 */
#ifndef JM_AGENT_SAMPLER_H
#define JM_AGENT_SAMPLER_H

#include <stdint.h>

#include "agent/archiver.h"
#include "agent/part_folder.h"
#include "agent/plan.h"

struct jm_sampler;

/* The caller holds the folder. The arguments must outlive the sampler. */
int jm_sampler_create(const struct jm_plan *plan, const struct jm_part_folder *folder,
                      struct jm_archiver *archiver, struct jm_sampler **out);
void jm_sampler_destroy(struct jm_sampler *sampler);

/* Does what is due, and returns when to call again. `own` is this recorder's run. */
int64_t jm_sampler_advance(struct jm_sampler *sampler, const struct jm_run *own);

/* See jm_hang_watch_order(). */
const struct jm_buffer *jm_sampler_hang_order(const struct jm_sampler *sampler);

/* Takes a last sample and waits for it to be saved. The result lasts as long as the sampler. */
struct jm_profile *jm_sampler_finish(struct jm_sampler *sampler, const struct jm_run *own);

/* -1, or a descriptor on which to wait too. Call jm_sampler_notice() once it is readable. Accepts
 * NULL. */
int jm_sampler_fd(const struct jm_sampler *sampler);
void jm_sampler_notice(struct jm_sampler *sampler);

#endif
