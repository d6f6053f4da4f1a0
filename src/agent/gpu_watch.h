/* The GPUs of a job under `run`. Each function accepts NULL, which stands for a node without any.
 */
#ifndef JM_AGENT_GPU_WATCH_H
#define JM_AGENT_GPU_WATCH_H

#include "collect/tracker.h"

struct jm_gpu_watch;

/* NULL also without memory. */
struct jm_gpu_watch *jm_gpu_watch_create(const char *host, double period_seconds);
void jm_gpu_watch_destroy(struct jm_gpu_watch *watch);

/* Takes the samples that have come into the profile. For the `last`, waits a moment for one more.
 */
void jm_gpu_watch_update(struct jm_gpu_watch *watch, const struct jm_tracker *tracker, bool last,
                         struct jm_profile *profile);

#endif
