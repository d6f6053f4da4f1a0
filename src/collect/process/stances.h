#ifndef JM_COLLECT_PROCESS_STANCES_H
#define JM_COLLECT_PROCESS_STANCES_H

#include "analysis/pulse.h"
#include "collect/process/forest.h"

/* Refills the glance's places, and sets `is_paused`, from the last sample. Only if `is_stalled`
 * does it read anything more. */
void jm_stances_find(struct jm_forest *forest, bool is_stalled, struct jm_glance *glance);

#endif
