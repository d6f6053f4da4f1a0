/* Of the ranks that fail below a launcher, keeps the one that brought the others down. */
#ifndef JM_ANALYSIS_CASUALTIES_H
#define JM_ANALYSIS_CASUALTIES_H

#include "metrics/profile.h"

/* Failures come by time. `start_time` is when the rank was started again, or 0. */
void jm_casualties_add(struct jm_profile *profile, const struct jm_casualty *failure,
                       double start_time);

/* A rank was started again then, which matters if that was after the last failure. */
void jm_casualties_note_start(struct jm_profile *profile, double start_time);

/* Whether launchers and schedulers end ranks with this signal. */
bool jm_is_dismissal(int signal);

#endif
