/* What every kind of worker thread starts from. */
#ifndef JM_LOOP_THREAD_H
#define JM_LOOP_THREAD_H

#include <pthread.h>
#include <stdint.h>

/* 0 or a negative errno. */
int jm_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

/* A condition whose deadlines are those of jm_monotonic_ns(). */
void jm_condition_init(pthread_cond_t *condition);
void jm_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                             int64_t deadline_ns);

#endif
