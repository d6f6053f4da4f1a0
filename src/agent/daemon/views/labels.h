/* Merging series over some of their labels. */
#ifndef JM_AGENT_DAEMON_VIEWS_LABELS_H
#define JM_AGENT_DAEMON_VIEWS_LABELS_H

#include "metrics/series.h"

/* Merges each series under its key without the `labels`, which are names with a comma before and
 * after each: ",pid,rank,". 0 or -ENOMEM. */
int jm_merge_without_labels(struct jm_series_set *into, const struct jm_series_set *from,
                            const char *labels);

#endif
