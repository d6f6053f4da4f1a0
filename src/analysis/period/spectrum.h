/* Finds a line in the spectrum, which sees a wave that noise hides from any threshold. */
#ifndef JM_ANALYSIS_PERIOD_SPECTRUM_H
#define JM_ANALYSIS_PERIOD_SPECTRUM_H

#include "analysis/period/bins.h"

struct jm_spectral_line {
    bool found;
    double period; /* In bins. */
    double share;  /* Of the variance that is left without the trend. */
    double chance; /* That noise stands as far above its neighbours. */
};

/* Fails as jm_period_find() does. Uses the bins' scratch. */
int jm_spectral_line_find(struct jm_bins *bins, struct jm_spectral_line *out, struct jm_error *err);

#endif
