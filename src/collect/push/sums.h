/* Keeps a job's sums, and the total, in step with its groups. */
#ifndef JM_COLLECT_PUSH_SUMS_H
#define JM_COLLECT_PUSH_SUMS_H

#include "collect/push/cells.h"

/* Not NaN or infinite, nor so large that a sum might become so. */
static inline bool jm_gw_is_summable(double value)
{
    return value > -1e290 && value < 1e290;
}

/* A distribution's number of observations, from whichever of its values gives it. */
double jm_gw_observations(const struct jm_gw_series *series, const double *values);
/* Whether a distribution's counts are summable, not negative, and do not fall as bounds rise. */
bool jm_gw_counts_are_sound(const struct jm_gw_series *series, const double *values);

/* `to`, which is zeroed but for its cells, takes over the series that it shares with `from`. The
 * other gauges of `from` leave the sums. Either may be NULL. */
void jm_gw_hand_over(struct jm_gw_cells *cells, const struct jm_gw_part *from,
                     struct jm_gw_part *to);

/* Gives the part new values. With `may_restart`, lower ones are counted from zero. */
void jm_gw_update(struct jm_gw_cells *cells, struct jm_gw_part *part, const double *values,
                  bool may_restart);

#endif
