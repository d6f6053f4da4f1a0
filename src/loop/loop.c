#include "loop/loop.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "formats/library.h"

#define FUNCTIONS(X)        \
    X(event_base_new)       \
    X(event_base_free)      \
    X(event_base_loop)      \
    X(event_base_loopbreak) \
    X(event_new)            \
    X(event_add)            \
    X(event_del)            \
    X(event_free)
JM_LIBRARY(events, JM_LIBRARY_EVENT_CORE, FUNCTIONS)

struct jm_loop {
    struct event_base *base;
    int doorbell;
    struct jm_watch *doorbell_watch;
    pthread_mutex_t lock; /* Guards the messages. */
    struct jm_message *first, *last;
};

struct jm_watch {
    struct event *event;
    jm_callback *call;
    void *context;
};

static void on_event(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct jm_watch *watch = context;
    watch->call(watch->context);
}

static struct jm_watch *watch_event(struct jm_loop *loop, int fd, short what, jm_callback *call,
                                    void *context)
{
    struct jm_watch *watch = malloc(sizeof *watch);
    if (!watch)
        return NULL;
    *watch =
        (struct jm_watch){events.event_new(loop->base, fd, what, on_event, watch), call, context};
    if (watch->event && (!what || events.event_add(watch->event, NULL) == 0))
        return watch;
    jm_watch_destroy(watch);
    return NULL;
}

struct jm_watch *jm_watch_timer(struct jm_loop *loop, jm_callback *call, void *context)
{
    return watch_event(loop, -1, 0, call, context);
}

struct jm_watch *jm_watch_readable(struct jm_loop *loop, int fd, jm_callback *call, void *context)
{
    return watch_event(loop, fd, EV_READ | EV_PERSIST, call, context);
}

struct jm_watch *jm_watch_signal(struct jm_loop *loop, int number, jm_callback *call, void *context)
{
    return watch_event(loop, number, EV_SIGNAL | EV_PERSIST, call, context);
}

void jm_watch_destroy(struct jm_watch *watch)
{
    if (watch && watch->event)
        events.event_free(watch->event);
    free(watch);
}

void jm_timer_set(struct jm_watch *timer, int64_t delay_ns)
{
    struct timeval delay = {delay_ns / JM_NS_PER_SECOND, delay_ns % JM_NS_PER_SECOND / 1000};
    if (delay_ns < 0)
        events.event_del(timer->event);
    else
        events.event_add(timer->event, &delay);
}

void jm_loop_post(struct jm_loop *loop, struct jm_message *message)
{
    message->next = NULL;
    pthread_mutex_lock(&loop->lock);
    bool was_empty = !loop->first;
    *(was_empty ? &loop->first : &loop->last->next) = message;
    loop->last = message;
    pthread_mutex_unlock(&loop->lock);
    if (was_empty)
        eventfd_write(loop->doorbell, 1);
}

/* One at a time, so that a call may itself drain a queue. */
static struct jm_message *take_message(struct jm_loop *loop, bool *more)
{
    pthread_mutex_lock(&loop->lock);
    struct jm_message *message = loop->first;
    if (message)
        loop->first = message->next;
    *more = loop->first;
    pthread_mutex_unlock(&loop->lock);
    return message;
}

void jm_loop_deliver(struct jm_loop *loop)
{
    eventfd_t rings;
    eventfd_read(loop->doorbell, &rings);
    /* What is posted once the list has been empty rings again, and waits for its turn. */
    for (bool more = true; more;) {
        struct jm_message *message = take_message(loop, &more);
        if (message)
            message->call(message->context);
    }
}

static void on_doorbell(void *context)
{
    jm_loop_deliver(context);
}

int jm_loop_create(struct jm_loop **out, struct jm_error *err)
{
    int rc = load_events(err);
    if (rc < 0)
        return rc;
    struct jm_loop *loop = calloc(1, sizeof *loop);
    if (!loop)
        return jm_fail(err, -ENOMEM, "no memory for the event loop");
    pthread_mutex_init(&loop->lock, NULL);
    loop->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->doorbell < 0 || !(loop->base = events.event_base_new()) ||
        !(loop->doorbell_watch = jm_watch_readable(loop, loop->doorbell, on_doorbell, loop))) {
        jm_loop_destroy(loop);
        return jm_fail(err, -ENOMEM, "no memory or file descriptors for the event loop");
    }
    *out = loop;
    return 0;
}

void jm_loop_destroy(struct jm_loop *loop)
{
    if (!loop)
        return;
    jm_watch_destroy(loop->doorbell_watch);
    if (loop->base) {
        /* A closed TLS connection is freed only once the calls that libevent deferred have run. */
        events.event_base_loop(loop->base, EVLOOP_NONBLOCK);
        events.event_base_free(loop->base);
    }
    if (loop->doorbell >= 0)
        close(loop->doorbell);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

void jm_loop_run(struct jm_loop *loop)
{
    events.event_base_loop(loop->base, 0);
}

void jm_loop_stop(struct jm_loop *loop)
{
    events.event_base_loopbreak(loop->base);
}

struct event_base *jm_loop_base(struct jm_loop *loop)
{
    return loop->base;
}
