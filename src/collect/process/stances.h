#ifndef JM_COLLECT_PROCESS_STANCES_H
#define JM_COLLECT_PROCESS_STANCES_H

#include "analysis/pulse.h"
#include "collect/process/forest.h"

/* Refills the glance's places, and sets its flags, from the last sample. Only if `is_stalled`
 * does it read anything more. */
void jm_stances_find(struct jm_forest *forest, bool is_stalled, int32_t pacer_pid,
                     struct jm_glance *glance);

#endif
