/* Posts each opening and closing of a problem, in order and at least once. The history of problems
 * is its queue, so what falls out of that unsent is dropped. Only the loop's thread calls it. */
#ifndef JM_SINKS_WEBHOOK_H
#define JM_SINKS_WEBHOOK_H

#include "analysis/alerts/problems.h"
#include "sinks/courier.h"

/* Set the first four members and zero the rest. It stays in place while it has a courier. */
struct jm_webhook {
    const struct jm_problems *problems;
    struct jm_delivery_counts *counts;
    uint64_t sent_event;  /* Those up to this one are dealt with. */
    uint64_t ready_event; /* Later ones wait. The owner raises it. */
    uint64_t sending_event;
    struct jm_courier *courier;
};

/* Sends to `url` from now on, or to nowhere if it is NULL. 0 or -ENOMEM. */
int jm_webhook_point(struct jm_webhook *webhook, struct jm_loop *loop,
                     struct jm_http_client *client, const char *url);

void jm_webhook_poll(struct jm_webhook *webhook);

#endif
