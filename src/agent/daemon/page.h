/* Everything that the daemon shows at /metrics. Only the loop's thread calls it. */
#ifndef JM_AGENT_DAEMON_PAGE_H
#define JM_AGENT_DAEMON_PAGE_H

#include "agent/daemon/daemon.h"
#include "sinks/exposition.h"

/* Appends it, and the caller's `more` sets. Returns as jm_exposition_write() does. */
int jm_daemon_write_page(struct jm_daemon *daemon, const struct jm_exposed_set *more,
                         size_t more_count, enum jm_wire_format format, struct jm_buffer *out);

#endif
