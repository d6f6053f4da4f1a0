#ifndef JM_TREE_INCREASES_H
#define JM_TREE_INCREASES_H

#include "metrics/series.h"

/* Appends, as the sums of `job_id`, what jm_add_increase() must add to `before` to reach `now`.
 * What has fallen, or is not finite, adds nothing. A new series is there even if it is 0. */
void jm_increases_encode(const struct jm_series_set *before, const struct jm_series_set *now,
                         const char *job_id, struct jm_buffer *out);

#endif
