/* Other exporters, pulled into the node's view. */
#ifndef JM_AGENT_DAEMON_SCRAPES_H
#define JM_AGENT_DAEMON_SCRAPES_H

#include "agent/daemon/daemon.h"

struct jm_scrape_state {
    const char *url; /* Without its password. */
    double period_seconds;
    double last_success_time; /* NAN before the first. */
    const char *error;        /* Of the last scrape, or NULL. */
};

/* Adds a target beside those of the config, until the daemon stops; or sets its period. Fails with
 * -EINVAL for a bad URL, or -EDQUOT. */
int jm_scrapes_add(struct jm_scrapes *scrapes, const char *url, double period_seconds,
                   struct jm_error *err);

void jm_scrapes_each(const struct jm_scrapes *scrapes,
                     void (*visit)(void *context, const struct jm_scrape_state *state),
                     void *context);

#endif
