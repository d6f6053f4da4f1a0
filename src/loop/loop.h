/* The daemon's event loop. But for jm_loop_post(), only its own thread calls these. */
#ifndef JM_LOOP_LOOP_H
#define JM_LOOP_LOOP_H

#include <stdint.h>

#include "base/error.h"

struct jm_loop;
struct event_base;

typedef void jm_callback(void *context);

int jm_loop_create(struct jm_loop **out, struct jm_error *err);
/* After its watches and queues. */
void jm_loop_destroy(struct jm_loop *loop);

/* Runs until jm_loop_stop(), and may be run again. */
void jm_loop_run(struct jm_loop *loop);
void jm_loop_stop(struct jm_loop *loop);

struct event_base *jm_loop_base(struct jm_loop *loop);

/* Calls back for a timer, a readable descriptor or a signal. NULL without memory. */
struct jm_watch;
struct jm_watch *jm_watch_timer(struct jm_loop *loop, jm_callback *call, void *context);
struct jm_watch *jm_watch_readable(struct jm_loop *loop, int fd, jm_callback *call, void *context);
struct jm_watch *jm_watch_signal(struct jm_loop *loop, int number, jm_callback *call,
                                 void *context);
/* Also from its own callback. Accepts NULL. */
void jm_watch_destroy(struct jm_watch *watch);

/* The timer fires once, after `delay_ns`, in place of any earlier setting; never if negative. */
void jm_timer_set(struct jm_watch *timer, int64_t delay_ns);

/* From any thread: has the loop make the call. The message stays in place until then. */
struct jm_message {
    jm_callback *call;
    void *context;
    struct jm_message *next;
};
void jm_loop_post(struct jm_loop *loop, struct jm_message *message);

/* Makes the posted calls now, for use while the loop is not running. */
void jm_loop_deliver(struct jm_loop *loop);

#endif
