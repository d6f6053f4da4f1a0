/* Keeps a reader of the GPUs running, and takes its samples without ever waiting for the driver.
 * One thread calls these, and outlasts the probe. */
#ifndef JM_COLLECT_GPU_PROBE_H
#define JM_COLLECT_GPU_PROBE_H

#include "collect/gpu/sample.h"

/* Whether it is worth starting one. Costs a few system calls. */
bool jm_gpus_may_be_present(void);

struct jm_gpu_probe;

/* Starts this same program as the reader. 0 or -ENOMEM. */
int jm_gpu_probe_create(double period_seconds, struct jm_gpu_probe **out);
/* Does not wait for a reader that is stuck. */
void jm_gpu_probe_destroy(struct jm_gpu_probe *probe);

/* The next sample that has come, or NULL. Call it at least once a period, until it gives NULL. A
 * sample lasts until another is given. */
const struct jm_gpu_sample *jm_gpu_probe_next(struct jm_gpu_probe *probe);

/* Asks for a last sample. jm_gpu_probe_next() then waits for it, for at most that long in all. */
void jm_gpu_probe_conclude(struct jm_gpu_probe *probe, int64_t patience_ns);

/* Why GPUs that seem to be there are not being read, as a clause; or NULL. */
const char *jm_gpu_probe_trouble(const struct jm_gpu_probe *probe);

#endif
