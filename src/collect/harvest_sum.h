/* Adds segments to a tally. Once a tally has all of their series, none of this allocates. */
#ifndef JM_COLLECT_HARVEST_SUM_H
#define JM_COLLECT_HARVEST_SUM_H

#include "base/clock.h"
#include "collect/harvest_source.h"
#include "metrics/tally.h"

/* Of one part: a loop that makes up names must not fill its agent's memory. */
#define JM_HARVEST_SERIES_MAX 250000

/* Takes every value back to nothing, and keeps the series, buckets, ranks and functions. */
void jm_sum_clear(struct jm_tally *tally);

/* These return 0 or -ENOMEM. */

/* Also -E2BIG, if it left out series beyond the limit. */
int jm_sum_add_source(struct jm_tally *tally, struct jm_harvest_source *source,
                      struct jm_steady_clock clock);
int jm_sum_add_tally(struct jm_tally *tally, const struct jm_tally *from);

/* Sets the jobmeter_mpi_ series from the ranks. `functions` is scratch space, kept by the caller.
 */
int jm_sum_finish(struct jm_tally *tally, struct jm_rank_mpi *functions);

#endif
