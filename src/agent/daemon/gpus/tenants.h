/* The names and jobs of the processes on the GPUs. Reading another process's environment can hang,
 * so a worker does it, and a new process is nameless until then. */
#ifndef JM_AGENT_DAEMON_GPUS_TENANTS_H
#define JM_AGENT_DAEMON_GPUS_TENANTS_H

#include "collect/gpu/board.h"
#include "loop/loop.h"

struct jm_tenants;

/* 0 or -ENOMEM. */
int jm_tenants_create(struct jm_loop *loop, struct jm_tenants **out);
/* False, and frees nothing, if the worker is stuck. */
bool jm_tenants_destroy(struct jm_tenants *tenants);

/* Looks up the sample's new processes, and forgets those that it lacks. */
void jm_tenants_update(struct jm_tenants *tenants, const struct jm_gpu_sample *sample);

/* A jm_gpu_namer. */
struct jm_gpu_tenant jm_tenants_find(void *tenants, int32_t pid);

#endif
