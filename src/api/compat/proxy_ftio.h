/* Periods in the shape that the Metric Proxy gives to FTIO's models. Each call may block, and
 * returns 0 or a negative errno with a message. */
#ifndef JM_API_COMPAT_PROXY_FTIO_H
#define JM_API_COMPAT_PROXY_FTIO_H

#include "api/compat/proxy_trace_text.h"

#define JM_PROXY_SLOPE_PREFIX "deriv__"

/* `name` may start with the prefix. */
int jm_proxy_write_ftio_model(const struct jm_proxy_trace *trace, const char *name,
                              struct jm_buffer *out, struct jm_error *err);

/* {"models": {name: model, ...}}, for the metrics that are periodic. */
int jm_proxy_write_ftio_models(const struct jm_proxy_trace *trace, struct jm_buffer *out,
                               struct jm_error *err);

#endif
