/* A thread for calls that may hang, one at a time. Only its creator uses these functions. */
#ifndef JM_LOOP_WORKER_H
#define JM_LOOP_WORKER_H

#include <stdbool.h>
#include <stdint.h>

struct jm_worker;

int jm_worker_create(struct jm_worker **out);

/* Returns false, and frees nothing, if a task is still running: what that task uses must then stay
 * as it is until the process exits. Accepts NULL. */
bool jm_worker_destroy(struct jm_worker *worker);

/* The worker owns what `context` points to until it is idle again. -EBUSY if it is not idle. */
int jm_worker_submit(struct jm_worker *worker, void (*task)(void *context), void *context);

/* Whether it is idle, after waiting until its task is at most `patience_ns` old. */
bool jm_worker_wait(struct jm_worker *worker, int64_t patience_ns);

/* How long the present task has run; 0 if idle. */
int64_t jm_worker_busy_ns(struct jm_worker *worker);

#endif
