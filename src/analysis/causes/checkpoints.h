/* The interval between checkpoints that loses least, after Young (1974) and Daly (2006). */
#ifndef JM_ANALYSIS_CAUSES_CHECKPOINTS_H
#define JM_ANALYSIS_CAUSES_CHECKPOINTS_H

#include "analysis/causes.h"

/* Failures are taken to be independent. All in seconds. */
struct jm_failure_model {
    double save, restart, between_failures;
};

/* The computing time between two saves. */
double jm_best_interval(struct jm_failure_model model);

/* The wall time to expect for each second of work. */
double jm_expected_stretch(struct jm_failure_model model, double interval);

/* All zeroes where there is nothing to gain, or to go by. */
struct jm_checkpoint_plan {
    struct jm_failure_model model;
    uint64_t failures; /* With none, the model supposes that one was about to come. */
    double interval, best_interval;
    double saved_seconds;
    double rescued_share; /* Of the work that was done twice, the part that `saved_seconds` has. */
};

struct jm_checkpoint_plan jm_checkpoint_plan(const struct jm_case *c);

#endif
