#include "loop/queue.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "loop/thread.h"

#define STOP_PATIENCE_NS (5 * JM_NS_PER_SECOND)

struct task {
    struct jm_message finished;
    struct jm_queue *queue;
    jm_callback *work, *done;
    void *context;
    struct task *next;
};

struct jm_queue {
    struct jm_loop *loop;
    struct jm_queue *next; /* In `queues`. */
    struct jm_queue_state state;
    size_t max_tasks;
    bool started;
    pthread_t thread;
    pthread_mutex_t lock; /* Guards all below. */
    pthread_cond_t changed;
    struct task *first, *last; /* The first is the one at work. */
    int64_t since_ns;
    bool stopping;
};

static struct jm_queue *queues;

static void *run_tasks(void *argument)
{
    struct jm_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (!queue->stopping) {
        struct task *task = queue->first;
        if (!task) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        pthread_mutex_unlock(&queue->lock);
        task->work(task->context);
        pthread_mutex_lock(&queue->lock);
        queue->first = task->next;
        queue->since_ns = jm_monotonic_ns();
        jm_loop_post(queue->loop, &task->finished);
        pthread_cond_signal(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static void finish_task(void *context)
{
    struct task task = *(struct task *)context;
    free(context);
    task.queue->state.tasks--;
    if (task.done)
        task.done(task.context);
}

int jm_queue_create(struct jm_loop *loop, const char *name, size_t max_tasks, struct jm_queue **out)
{
    struct jm_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return -ENOMEM;
    *queue =
        (struct jm_queue){.loop = loop, .next = queues, .state.name = name, .max_tasks = max_tasks};
    pthread_mutex_init(&queue->lock, NULL);
    jm_condition_init(&queue->changed);
    *out = queues = queue;
    return 0;
}

int jm_queue_submit(struct jm_queue *queue, jm_callback *work, jm_callback *done, void *context)
{
    if (queue->state.tasks >= queue->max_tasks) {
        queue->state.refused++;
        return -EBUSY;
    }
    int rc = queue->started ? 0 : jm_thread_start(&queue->thread, run_tasks, queue);
    if (rc < 0)
        return rc;
    queue->started = true;
    struct task *task = malloc(sizeof *task);
    if (!task)
        return -ENOMEM;
    *task = (struct task){{finish_task, task, NULL}, queue, work, done, context, NULL};
    queue->state.tasks++;
    pthread_mutex_lock(&queue->lock);
    if (!queue->first)
        queue->since_ns = jm_monotonic_ns();
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    return 0;
}

static bool wait_until_idle(struct jm_queue *queue, int64_t patience_ns)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->first && jm_monotonic_ns() < queue->since_ns + patience_ns)
        jm_condition_wait_until(&queue->changed, &queue->lock, queue->since_ns + patience_ns);
    bool idle = !queue->first;
    pthread_mutex_unlock(&queue->lock);
    return idle;
}

bool jm_queue_drain(struct jm_queue *queue, int64_t patience_ns)
{
    bool idle = true;
    while (idle && queue->state.tasks > 0) {
        idle = wait_until_idle(queue, patience_ns);
        jm_loop_deliver(queue->loop);
    }
    return idle;
}

bool jm_queue_destroy(struct jm_queue *queue)
{
    if (!queue)
        return true;
    if (!jm_queue_drain(queue, STOP_PATIENCE_NS))
        return false;
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    if (queue->started)
        pthread_join(queue->thread, NULL);
    struct jm_queue **link = &queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
    return true;
}

bool jm_queue_drain_all(int64_t patience_ns)
{
    for (struct jm_queue *queue = queues; queue;) {
        bool busy = queue->state.tasks > 0;
        if (!jm_queue_drain(queue, patience_ns))
            return false;
        /* Its tasks' `done` may have given work to one that was idle. */
        queue = busy ? queues : queue->next;
    }
    return true;
}

struct jm_queue_state jm_queue_state(struct jm_queue *queue)
{
    struct jm_queue_state state = queue->state;
    pthread_mutex_lock(&queue->lock);
    state.busy_ns = queue->first ? jm_monotonic_ns() - queue->since_ns : 0;
    pthread_mutex_unlock(&queue->lock);
    return state;
}

void jm_queue_each(void (*visit)(void *context, struct jm_queue_state state), void *context)
{
    for (struct jm_queue *queue = queues; queue; queue = queue->next)
        visit(context, jm_queue_state(queue));
}
