/* The Metric Proxy's profile of a run, as a part of a job. */
#ifndef JM_ANALYSIS_COMPAT_PROXY_PART_H
#define JM_ANALYSIS_COMPAT_PROXY_PART_H

#include "formats/compat/proxy_profile.h"
#include "metrics/profile.h"

/* Each adds to an empty profile, and returns 0 or -ENOMEM. The outline says what ran, and when, on
 * `host`, which may be NULL. Its launch is the same whenever that run is imported. */
int jm_proxy_part_outline(const struct jm_proxy_profile *from, const char *host,
                          struct jm_profile *out);
/* What all hosts counted together, under native names. */
int jm_proxy_part_totals(const struct jm_proxy_profile *from, struct jm_profile *out);

#endif
