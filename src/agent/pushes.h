/* Values pushed to a job from outside any run, as from a batch script between its steps. With no
 * agent to read a segment, they go straight into a part of their own in the archive. */
#ifndef JM_AGENT_PUSHES_H
#define JM_AGENT_PUSHES_H

#include "base/error.h"
#include "job/identity.h"
#include "metrics/series.h"

/* `kind` is a counter or a gauge, and `key` is canonical. Blocks if the archive does. */
int jm_push_to_archive(const char *state_dir, const struct jm_identity *identity,
                       enum jm_series_kind kind, const char *key, double value,
                       struct jm_error *err);

#endif
