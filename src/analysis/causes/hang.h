/* What the rules about an attempt's end need to know of a hang before it. */
#ifndef JM_ANALYSIS_CAUSES_HANG_H
#define JM_ANALYSIS_CAUSES_HANG_H

#include "analysis/job.h"

struct jm_fatal_hang {
    double seconds; /* 0 if the attempt did not end in a hang. */
    /* Its first death was only a waiting rank's timeout, or somebody's kill. */
    bool explains_death;
};

struct jm_fatal_hang jm_fatal_hang_of(const struct jm_job *job,
                                      const struct jm_job_attempt *attempt);

/* Whether a death that a launcher made good by a restart was only the end of a hang. */
bool jm_hang_explains(const struct jm_job *job, const struct jm_job_part *part,
                      const struct jm_death *survived);

#endif
