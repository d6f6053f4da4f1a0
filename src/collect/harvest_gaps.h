/* Tells the user what a harvest could not count. */
#ifndef JM_COLLECT_HARVEST_GAPS_H
#define JM_COLLECT_HARVEST_GAPS_H

#include "collect/harvest_retired.h"
#include "collect/harvest_source.h"

/* Adds a gap, unless there is one about `what`. Gaps last as long as the retired totals. */
void jm_harvest_gap(struct jm_retired *retired, const char *what, const char *format, ...)
    JM_PRINTF(3);

/* Names a segment that could not be read in full, once. */
void jm_harvest_damage(struct jm_retired *retired, struct jm_harvest_source *source,
                       const char *why);

/* Passes on what the segment's writer says: its MPI, a refused name, lack of room. */
void jm_harvest_news(struct jm_retired *retired, const struct jm_harvest_source *source);

/* Copies the gaps and the MPI library. 0 or -ENOMEM. */
int jm_harvest_pass_on(const struct jm_retired *retired, struct jm_profile *profile);

#endif
