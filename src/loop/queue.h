/* A thread that does the loop's slow work, in order. Only the loop's thread calls these. */
#ifndef JM_LOOP_QUEUE_H
#define JM_LOOP_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "loop/loop.h"

struct jm_queue;

/* `name` is a literal: "archive". The thread starts with the first task. 0 or -ENOMEM. */
int jm_queue_create(struct jm_loop *loop, const char *name, size_t max_tasks,
                    struct jm_queue **out);

/* Runs `work` on the thread and then `done`, if it is not NULL, on the loop. -EBUSY when full. */
int jm_queue_submit(struct jm_queue *queue, jm_callback *work, jm_callback *done, void *context);

/* Waits for every task, also those that their `done` submits. Returns false once one has run for
 * `patience_ns`. For starting and stopping, while the loop is not running. */
bool jm_queue_drain(struct jm_queue *queue, int64_t patience_ns);
/* The same for every queue of this process. */
bool jm_queue_drain_all(int64_t patience_ns);

/* Drains it first. Returns false, and frees nothing, if a task is stuck: what its tasks use must
 * then stay as it is until the process exits. Accepts NULL. */
bool jm_queue_destroy(struct jm_queue *queue);

struct jm_queue_state {
    const char *name;
    size_t tasks;    /* Submitted and not yet done. */
    int64_t busy_ns; /* How long the present one has run; 0 if there is none. */
    uint64_t refused;
};
struct jm_queue_state jm_queue_state(struct jm_queue *queue);

/* Visits every queue of this process. */
void jm_queue_each(void (*visit)(void *context, struct jm_queue_state state), void *context);

#endif
