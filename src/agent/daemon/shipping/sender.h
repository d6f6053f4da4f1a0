/* Posts a queue's requests, one at a time and in order. Only the loop's thread calls these. */
#ifndef JM_AGENT_DAEMON_SHIPPING_SENDER_H
#define JM_AGENT_DAEMON_SHIPPING_SENDER_H

#include "agent/daemon/shipping/sink_queue.h"
#include "loop/queue.h"

/* All that it points to outlasts the sender. */
struct jm_sender_spec {
    struct jm_loop *loop;
    struct jm_http_client *client;
    const struct jm_series_sink *sink;
    void *state;
    struct jm_queue *thread; /* The sink's. */
    struct jm_sink_queue *queue;
    struct jm_sink_counts *counts;
    const char *ca_file; /* Or NULL. */
    double period_seconds;
};

struct jm_sender;

/* 0 or -ENOMEM. Destroy `*out` in any case. */
int jm_sender_create(const struct jm_sender_spec *spec, struct jm_sender **out);
/* While the sink's thread is idle. Accepts NULL. */
void jm_sender_destroy(struct jm_sender *sender);

/* A request may be waiting. Does nothing during a try or the pause after a failure. */
void jm_sender_poll(struct jm_sender *sender);
/* Ends such a pause. */
void jm_sender_hurry(struct jm_sender *sender);
bool jm_sender_is_pausing(const struct jm_sender *sender);
/* Gives up the present try, and makes no other. */
void jm_sender_halt(struct jm_sender *sender);

#endif
