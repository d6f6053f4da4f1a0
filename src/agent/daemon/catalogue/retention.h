/* Removing the oldest finished jobs from the archive. It may block. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_RETENTION_H
#define JM_AGENT_DAEMON_CATALOGUE_RETENTION_H

#include "agent/daemon/catalogue/index.h"

struct jm_retention {
    double max_age_seconds, max_bytes; /* NAN for no limit. */
    size_t removed;
    double archive_bytes; /* Afterwards; NAN if that is not known. */
};

/* Goes by an index that is up to date, and spares the jobs that `news` has as running. */
int jm_retention_apply(struct jm_retention *retention, struct jm_job_index *index,
                       const char *state_dir, const struct jm_job_news *news, struct jm_error *err);

#endif
