/* What this process has used so far, with the children that it has reaped. */
#ifndef JM_INTERCEPT_OWN_USAGE_H
#define JM_INTERCEPT_OWN_USAGE_H

#include "job/usage.h"

/* Neither allocates, since a job may abort from a signal handler. */
struct jm_usage jm_own_usage(void);
double jm_own_peak_rss_bytes(void);

#endif
