/* Posts JSON to one URL, a message at a time, and tries again through an outage. It holds no queue:
 * each try asks for what is due then. Only the loop's thread calls it. */
#ifndef JM_SINKS_COURIER_H
#define JM_SINKS_COURIER_H

#include <stdint.h>

#include "formats/json.h"
#include "net/client.h"

enum jm_delivery {
    JM_DELIVERED,
    JM_DELIVERY_FAILED,  /* It will be tried again. */
    JM_DELIVERY_REFUSED, /* The receiver will never take it. */
};

struct jm_courier_spec {
    struct jm_loop *loop;
    struct jm_http_client *client;
    const char *url;      /* Copied. */
    const char *receiver; /* A literal, for the log. */
    /* The next message, which the courier releases, or NULL if nothing is due. */
    struct json_object *(*compose)(void *context);
    /* What became of the one that was composed last. */
    void (*settle)(void *context, enum jm_delivery outcome);
    void *context;
};

struct jm_courier;

/* 0 or -ENOMEM. */
int jm_courier_create(const struct jm_courier_spec *spec, struct jm_courier **out);
void jm_courier_destroy(struct jm_courier *courier);

/* Something may be due. Does nothing during a post or the pause after a failure. */
void jm_courier_poll(struct jm_courier *courier);

struct jm_delivery_counts {
    uint64_t failures; /* Posts. */
    uint64_t dropped;  /* Openings and closings that will never arrive. */
};

#endif
