/* Turns what `run` saw of one or more jobs into the attempts of their ledger. */
#ifndef JM_ANALYSIS_OBSERVED_H
#define JM_ANALYSIS_OBSERVED_H

#include "analysis/job.h"
#include "analysis/ledger.h"

struct jm_seen_attempt {
    double start_time, end_time; /* It ends at its last heartbeat while it runs. */
    enum jm_ending ending;
    struct jm_queue_stay queue;
};

/* All zeroes is empty. */
struct jm_observations {
    struct jm_seen_attempt *attempts;
    size_t count;
};

/* Adds a settled job's. `last_entry` gives the time of a launch's last event, or NAN: one that fell
 * silent may have logged after its last heartbeat. Returns 0 or -ENOMEM. */
int jm_observations_add(struct jm_observations *seen, const struct jm_job *job,
                        double (*last_entry)(void *context, const char *launch), void *context);

/* Gives them to the ledger, and says whether the last still runs. Returns 0 or -ENOMEM. */
int jm_observations_apply(struct jm_observations *seen, struct jm_ledger *ledger, bool *running);

void jm_observations_free(struct jm_observations *seen);

#endif
