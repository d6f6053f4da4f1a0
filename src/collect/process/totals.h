#ifndef JM_COLLECT_PROCESS_TOTALS_H
#define JM_COLLECT_PROCESS_TOTALS_H

#include "collect/process/forest.h"

/* Sets the profile's usage, and each run's, from the settled accounts. Returns 0 or -ENOMEM. */
int jm_totals_publish(struct jm_forest *forest, struct jm_profile *profile);

#endif
