/* Whether phases start at regular times. */
#ifndef JM_ANALYSIS_PERIOD_SPACING_H
#define JM_ANALYSIS_PERIOD_SPACING_H

#include "analysis/period/bins.h"

/* Lengths are in bins. */
struct jm_spacing {
    double period;
    double spread;     /* The gaps' standard deviation, as a share of the period. */
    double regular;    /* The share of gaps that last one period. */
    double chance;     /* That random phases are as regular. */
    double last_start; /* Of the last phase that kept the beat. */
    bool only_rounded; /* Whole samples alone explain how the gaps differ. */
};

/* `dead` is how long after a phase's start no other could have been seen. Nothing happened in the
 * first `quiet` bins. False if they are not regular, by chance or not. Uses the bins' scratch. */
bool jm_spacing_judge(struct jm_bins *bins, const struct jm_time_range *phases, size_t count,
                      double dead, double quiet, struct jm_spacing *out);

#endif
