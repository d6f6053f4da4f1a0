/* One sink at work: samples the daemon's series each period, and has them packed and sent. Only the
 * loop's thread calls these. */
#ifndef JM_AGENT_DAEMON_SHIPPING_SHIPPER_H
#define JM_AGENT_DAEMON_SHIPPING_SHIPPER_H

#include "agent/daemon/daemon.h"
#include "sinks/sink.h"

struct jm_shipper;

/* Destroy `*out` in any case. */
int jm_shipper_create(struct jm_daemon *daemon, const struct jm_series_sink *sink,
                      struct jm_shipper **out, struct jm_error *err);
/* False if one of its threads is stuck. Accepts NULL. */
bool jm_shipper_destroy(struct jm_shipper *shipper);

/* The job is about to leave memory. If no sample has its last values, the next one will. */
void jm_shipper_keep_job(struct jm_shipper *shipper, const char *job_id, double idle_seconds);

void jm_shipper_describe(const struct jm_shipper *shipper, struct jm_series_set *into);

/* For shutdown: takes the last sample; tells whether the loop can do more for it; and stops sending
 * and starts to save what is left. */
void jm_shipper_take_leave(struct jm_shipper *shipper);
bool jm_shipper_is_busy(const struct jm_shipper *shipper);
void jm_shipper_halt(struct jm_shipper *shipper);

#endif
