#ifndef JM_COLLECT_PROCESS_LIFETIMES_H
#define JM_COLLECT_PROCESS_LIFETIMES_H

#include "collect/process/forest.h"

/* Tells each group when its processes were alive in this interval, and in what state they are now.
 * Call once the accounts are settled. */
void jm_lifetimes_note(struct jm_forest *forest);

#endif
