/* Keeps an Alertmanager's alerts in step with the problems. Only the loop's thread calls it. */
#ifndef JM_SINKS_ALERTMANAGER_H
#define JM_SINKS_ALERTMANAGER_H

#include "analysis/alerts/problems.h"
#include "sinks/courier.h"

struct jm_alertmanager_spec {
    struct jm_loop *loop;
    struct jm_http_client *client;
    const char *url; /* The server's, with or without /api/v2/alerts. Copied. */
    double resend_seconds;
    const struct jm_problems *problems;
    struct jm_delivery_counts *counts;
};

struct jm_alertmanager;

/* -EINVAL for a bad URL, or -ENOMEM. */
int jm_alertmanager_create(const struct jm_alertmanager_spec *spec, struct jm_alertmanager **out,
                           struct jm_error *err);
void jm_alertmanager_destroy(struct jm_alertmanager *sink);

/* Sends what has changed, and every open problem when that is due. */
void jm_alertmanager_poll(struct jm_alertmanager *sink);

#endif
