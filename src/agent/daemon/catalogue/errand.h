/* Reading that is too slow to make a request wait for: looking through a large archive, and
 * building reports for their goodput and findings. The index hands it out and takes it back. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_ERRAND_H
#define JM_AGENT_DAEMON_CATALOGUE_ERRAND_H

#include "agent/daemon/catalogue/index.h"

struct jm_errand;

/* On the index's thread. NULL if there is nothing to do. */
struct jm_errand *jm_errand_take(struct jm_job_index *index);

/* On any other thread. It does not touch the index. */
void jm_errand_run(struct jm_errand *errand);

/* On the index's thread again. */
int jm_errand_hand_in(struct jm_job_index *index, const struct jm_errand *errand,
                      struct jm_error *err);

void jm_errand_destroy(struct jm_errand *errand);

#endif
