/* Makes one rising number of an epoch and a step, in logs whose steps may start again each epoch.
 */
#ifndef JM_FORMATS_LOGS_EPOCHS_H
#define JM_FORMATS_LOGS_EPOCHS_H

#include "formats/logs/timeline.h"
#include "formats/logs/wording.h"

/* All zeroes before the first line. */
struct jm_epochs {
    bool started;
    bool resets;  /* The step started again with an epoch. */
    bool carries; /* It went on across one. */
    uint64_t first_epoch, epoch;
    uint64_t step, interval;
    uint64_t length;
};

/* Rewrites the report's step and total. Does nothing if no epoch was found. */
void jm_epochs_apply(struct jm_epochs *epochs, struct jm_count epoch,
                     struct jm_step_report *report);

#endif
