/* Gives each thread cells of its own, and keeps that true as threads end and processes fork.
 *
 * A lane is a table of cells by series id. One thread holds it at a time; when that ends, the next
 * new thread goes on adding to the same cells. */
#ifndef JM_CLIENT_LANES_H
#define JM_CLIENT_LANES_H

#include <stddef.h>

#include "client/registry.h"

/* The calling thread's table: all that the fast path reads. Entry 0, for a null handle, is NULL. */
struct jm_lane_view {
    size_t size;
    void **cells;
};

extern _Thread_local struct jm_lane_view jm_own_lane __attribute__((visibility("hidden")));

/* jm_registry_get, from any thread. */
struct jm_client_series *jm_client_series(const struct jm_definition *wanted);

/* The calling thread's cell for a series, made if need be. NULL for id 0, or without memory. */
void *jm_client_cell(size_t id);

/* Notes the environment and prepares for forks, once. */
void jm_client_set_up(void);

#endif
