/* One sink's requests, in order and bounded. One that has waited for a moment goes to disk, on a
 * thread of the queue's own. Only the loop's thread calls these. */
#ifndef JM_AGENT_DAEMON_SHIPPING_SINK_QUEUE_H
#define JM_AGENT_DAEMON_SHIPPING_SINK_QUEUE_H

#include "loop/loop.h"
#include "sinks/packer.h"
#include "store/backlog.h"

enum jm_drop_reason {
    JM_DROP_QUEUE_FULL,
    JM_DROP_DISK,
    JM_DROP_REFUSED,
    JM_DROP_POISONED,
    JM_DROP_TOO_OLD,
    JM_DROP_INVALID,
    JM_DROP_OVERLOAD,
    JM_DROP_REASONS,
};

struct jm_sink_counts {
    uint64_t sent, dropped[JM_DROP_REASONS]; /* Points. */
    uint64_t failures;                       /* Tries. */
    uint64_t disk_failures;
    uint64_t skipped_periods;
    double success_time; /* NAN before the first. */
};

struct jm_sink_queue_spec {
    struct jm_loop *loop;
    const char *node_dir;
    const char *name; /* The sink's; a literal. */
    size_t max_bytes;
    struct jm_sink_counts *counts;
    jm_callback *ready; /* jm_sink_queue_hold() may now succeed. */
    void *context;
};

struct jm_sink_queue;

/* Takes up what is on disk, so it may block. 0 or -ENOMEM. Destroy `*out` in any case. */
int jm_sink_queue_create(const struct jm_sink_queue_spec *spec, struct jm_sink_queue **out);
/* False, with nothing freed, if the disk hangs. Accepts NULL. */
bool jm_sink_queue_destroy(struct jm_sink_queue *queue);

/* The time for a new sample: `wall_ms`, or `gap_ms` after the last one, of this daemon or an
 * earlier, if that is later. */
int64_t jm_sink_queue_stamp(struct jm_sink_queue *queue, int64_t wall_ms, int64_t gap_ms);

/* Takes the requests' bodies, and drops the oldest to stay within bounds. */
void jm_sink_queue_add(struct jm_sink_queue *queue, struct jm_packed *packed);
/* Starts to write all that is only in memory. */
void jm_sink_queue_save(struct jm_sink_queue *queue);

struct jm_queued_request {
    struct jm_backlog_item item;
    struct jm_buffer body;
};

/* The request that far from the oldest, or else the newest. It stays as it is until it is released
 * or removed. NULL if there is none, or if it must first be read. */
const struct jm_queued_request *jm_sink_queue_hold(struct jm_sink_queue *queue, size_t place);
void jm_sink_queue_release(struct jm_sink_queue *queue);
void jm_sink_queue_remove_held(struct jm_sink_queue *queue);

struct jm_sink_queue_size {
    size_t requests, bytes;
};
struct jm_sink_queue_size jm_sink_queue_size(const struct jm_sink_queue *queue);

#endif
