/* A kernel table with a line of counters for each device, as for disks and network interfaces. */
#ifndef JM_COLLECT_NODE_DEVICE_TABLE_H
#define JM_COLLECT_NODE_DEVICE_TABLE_H

#include "collect/node/source.h"

#define JM_DEVICE_NAME_SIZE 48
#define JM_DEVICE_MAX_METRICS 8
#define JM_MAX_DEVICES 32 /* That have series. */

/* The state of such a collector. All zeroes is an empty one. */
struct jm_device_table {
    struct jm_source source;
    struct jm_device *devices;
    size_t count;
    size_t shown_count;
    size_t next; /* Where the next line's device should be, since the order seldom changes. */
};

void jm_device_table_close(void *table);

/* Takes a device's readings, one for each metric. A device has no series until it has been used. */
void jm_device_table_add(struct jm_device_table *table, struct jm_sampling *sampler,
                         const char *name, const struct jm_node_metric *metrics,
                         const uint64_t *readings, size_t count);

/* Ends a sample. A device that was not in it starts afresh if it comes back. */
void jm_device_table_finish(struct jm_device_table *table);

/* Skips spaces, copies the name that ends at `end`, and moves past both. */
bool jm_take_device_name(const char **at, char end, char name[JM_DEVICE_NAME_SIZE]);

/* `prefixes` ends with NULL. */
bool jm_starts_with_any(const char *name, const char *const *prefixes);

#endif
