/* The sinks' settings as the daemon's: each one's own, and those that all have. */
#ifndef JM_AGENT_DAEMON_SHIPPING_SETTINGS_H
#define JM_AGENT_DAEMON_SHIPPING_SETTINGS_H

#include "agent/daemon/daemon.h"
#include "sinks/sink.h"

/* Ends with NULL. */
extern const struct jm_series_sink *const jm_all_sinks[];

const struct jm_setting *jm_sink_settings(void);

struct jm_sink_setup jm_sink_setup_of(const struct jm_daemon *daemon);

struct jm_sink_options {
    double period_seconds, stop_wait_seconds;
    size_t queue_bytes;
    const char *ca_file; /* Or NULL. */
};
struct jm_sink_options jm_sink_options_of(const struct jm_config *config,
                                          const struct jm_series_sink *sink);

#endif
