/* Drives a sink with no daemon and no queue, from a thread of someone else's process that may
 * block. The sink has seal() and judge(), and `max_points` is the only limit kept. See guest.h. One
 * thread at a time. */
#ifndef JM_SINKS_COMPAT_GUEST_SINK_H
#define JM_SINKS_COMPAT_GUEST_SINK_H

#include "sinks/sink.h"

struct jm_guest_sink;

/* The sink itself is made when it is first used, so what `setup` points to must last. 0 or -ENOMEM.
 */
int jm_guest_sink_create(const struct jm_series_sink *kind, struct jm_sink_setup setup,
                         struct jm_guest_sink **out);
void jm_guest_sink_destroy(struct jm_guest_sink *sink);

/* Starts a sample, unless it is pausing after a failure. The `last` does not heed that pause,
 * unless the receiver hung or asked for it. */
bool jm_guest_sink_begin(struct jm_guest_sink *sink, bool last);
/* Either may post, and needs `err`. After a failure, the rest of the sample is to be dropped. */
int jm_guest_sink_add(struct jm_guest_sink *sink, const struct jm_sink_series *series,
                      struct jm_error *err);
int jm_guest_sink_flush(struct jm_guest_sink *sink, struct jm_error *err);

#endif
