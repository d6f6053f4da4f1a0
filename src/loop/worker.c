#include "loop/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "loop/thread.h"

struct jm_worker {
    pthread_t thread;
    pthread_mutex_t mutex; /* Guards all below. */
    pthread_cond_t changed;
    void (*task)(void *context); /* NULL when idle. */
    void *context;
    int64_t submitted_ns;
    bool stopping;
};

static void *work(void *argument)
{
    struct jm_worker *worker = argument;
    pthread_mutex_lock(&worker->mutex);
    while (!worker->stopping) {
        void (*task)(void *) = worker->task;
        void *context = worker->context;
        if (!task) {
            pthread_cond_wait(&worker->changed, &worker->mutex);
            continue;
        }
        pthread_mutex_unlock(&worker->mutex);
        task(context);
        pthread_mutex_lock(&worker->mutex);
        worker->task = NULL;
        pthread_cond_signal(&worker->changed);
    }
    pthread_mutex_unlock(&worker->mutex);
    return NULL;
}

static void release(struct jm_worker *worker)
{
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->mutex);
    free(worker);
}

int jm_worker_create(struct jm_worker **out)
{
    struct jm_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return -ENOMEM;
    jm_condition_init(&worker->changed);
    pthread_mutex_init(&worker->mutex, NULL);
    int rc = jm_thread_start(&worker->thread, work, worker);
    if (rc < 0) {
        release(worker);
        return rc;
    }
    *out = worker;
    return 0;
}

bool jm_worker_destroy(struct jm_worker *worker)
{
    if (!worker)
        return true;
    if (!jm_worker_wait(worker, 0))
        return false;
    pthread_mutex_lock(&worker->mutex);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->mutex);
    pthread_cond_signal(&worker->changed);
    pthread_join(worker->thread, NULL);
    release(worker);
    return true;
}

int jm_worker_submit(struct jm_worker *worker, void (*task)(void *context), void *context)
{
    pthread_mutex_lock(&worker->mutex);
    bool idle = !worker->task;
    if (idle) {
        worker->task = task;
        worker->context = context;
        worker->submitted_ns = jm_monotonic_ns();
    }
    pthread_mutex_unlock(&worker->mutex);
    if (!idle)
        return -EBUSY;
    pthread_cond_signal(&worker->changed);
    return 0;
}

bool jm_worker_wait(struct jm_worker *worker, int64_t patience_ns)
{
    pthread_mutex_lock(&worker->mutex);
    int64_t deadline_ns = worker->submitted_ns + patience_ns;
    while (worker->task && jm_monotonic_ns() < deadline_ns)
        jm_condition_wait_until(&worker->changed, &worker->mutex, deadline_ns);
    bool idle = !worker->task;
    pthread_mutex_unlock(&worker->mutex);
    return idle;
}

int64_t jm_worker_busy_ns(struct jm_worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    int64_t busy_ns = worker->task ? jm_monotonic_ns() - worker->submitted_ns : 0;
    pthread_mutex_unlock(&worker->mutex);
    return busy_ns;
}
