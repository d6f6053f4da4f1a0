/* The Metric Proxy takes any text as a metric's name. */
#ifndef JM_SEGMENT_COMPAT_PROXY_KEY_H
#define JM_SEGMENT_COMPAT_PROXY_KEY_H

#include "segment/name.h"

/* Writes the canonical key for `name`. What Prometheus does not allow becomes `_`. Fails with
 * -EINVAL if it is empty or reserved, or with -ENAMETOOLONG; the message is a clause. */
int jm_proxy_key(const char *name, char key[JM_SERIES_NAME_SIZE], struct jm_error *err);

#endif
