#include "loop/thread.h"

#include <time.h>

#include "base/clock.h"

int jm_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    /* The default size follows `ulimit -s`, which Fortran users set to gigabytes. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)2 << 20);
    int code = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return -code;
}

void jm_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void jm_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / JM_NS_PER_SECOND, deadline_ns % JM_NS_PER_SECOND};
    pthread_cond_timedwait(condition, mutex, &deadline);
}
