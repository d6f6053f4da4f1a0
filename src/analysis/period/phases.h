/* Finds phases by thresholds, which sees bursts however short, and a beat that drifts. */
#ifndef JM_ANALYSIS_PERIOD_PHASES_H
#define JM_ANALYSIS_PERIOD_PHASES_H

#include "analysis/period/spacing.h"

/* Phases are where a view of the bins is above `level`, joined across pauses up to `pause`. */
struct jm_beat {
    bool found;
    bool detrended;
    bool on_off; /* The signal is at its floor between phases, so their starts are exact. */
    double level, pause;
    double length; /* Of the mean phase. */
    double weight; /* Of the median phase. */
    struct jm_spacing spacing;
};

/* `phases` is scratch with room for as many as there are bins. With a `period` above 0, only beats
 * near that are considered. */
struct jm_beat jm_beat_find(struct jm_bins *bins, double period, struct jm_time_range *phases);

/* Fills `phases`, in bins, and returns their count. */
size_t jm_beat_phases(const struct jm_bins *bins, const struct jm_beat *beat,
                      struct jm_time_range *phases);

bool jm_periods_agree(double a, double b);

#endif
