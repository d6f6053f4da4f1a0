/* Finds who else uses the CPUs and the storage that a part waits for. It reads nothing until the
 * part has waited, and spaces out its looks at all processes to keep their cost bounded. */
#ifndef JM_COLLECT_NEIGHBOURS_H
#define JM_COLLECT_NEIGHBOURS_H

#include "collect/process/procfs.h"
#include "collect/roots.h"
#include "metrics/profile.h"

/* Refills `out` with the part's processes: all, or those that have just used a CPU. */
struct jm_own_processes {
    int (*list)(void *context, bool busy, struct jm_pids *out);
    void *context;
};

struct jm_neighbours;

/* NULL without memory, which the other functions accept. */
struct jm_neighbours *jm_neighbours_create(struct jm_roots roots, struct jm_own_processes own);
void jm_neighbours_destroy(struct jm_neighbours *watch);

/* Call after each sample of the processes. It adds to the profile's crowding and neighbours. After
 * the `last`, the part's processes are gone, and nothing is read. */
void jm_neighbours_update(struct jm_neighbours *watch, bool last, struct jm_profile *profile);

#endif
