/* Who listens on a port of this machine, whom they call, and how they fare for CPU time. Every call
 * may block, and one thread makes them. */
#ifndef JM_COLLECT_SERVICES_H
#define JM_COLLECT_SERVICES_H

#include "formats/json.h"

struct jm_service_finder;

/* The roots outlast it: "/proc" and "/sys". NULL without memory. */
struct jm_service_finder *jm_service_finder_create(const char *proc, const char *sys);
void jm_service_finder_destroy(struct jm_service_finder *finder);

/* Appends an object for each port, as docs/probes.md describes. With `rivals` it also watches every
 * process for a quarter of a second. `now` is on a clock that does not step. */
void jm_services_find(struct jm_service_finder *finder, const int *ports, size_t count, bool rivals,
                      double now, struct json_object *into);

#endif
