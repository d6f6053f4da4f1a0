/* Traces in the Metric Proxy's shapes, as JSON text: json-c's values would take ten times the
 * memory. Any call may block. Each returns 0, or a negative errno with a message. */
#ifndef JM_API_COMPAT_PROXY_TRACE_TEXT_H
#define JM_API_COMPAT_PROXY_TRACE_TEXT_H

#include "analysis/compat/proxy_names.h"
#include "store/trace_read.h"

struct jm_proxy_trace {
    struct jm_trace_source source;
    bool of_node;
    const char *node_dir; /* For `main`, which shows the node's proxy_* metrics too; else NULL. */
};

enum jm_proxy_points {
    JM_PROXY_NUMBERS,
    JM_PROXY_SLOPES,
    JM_PROXY_VALUES, /* A Counter or a Gauge. */
};

/* Free `out` in any case. */
int jm_proxy_read_metric(const struct jm_proxy_trace *trace, const char *name,
                         struct jm_trace_curve *out, struct jm_error *err);

/* Visits the first `most` metrics of the trace's own source, until a visit fails. */
typedef int jm_proxy_visit(void *context, const char *name, const struct jm_trace_curve *curve,
                           struct jm_error *err);
int jm_proxy_each_metric(const struct jm_proxy_trace *trace, size_t most, jm_proxy_visit *visit,
                         void *context, struct jm_error *err);

/* [name, ...] */
int jm_proxy_write_names(const struct jm_proxy_trace *trace, struct jm_buffer *out,
                         struct jm_error *err);
/* [[Unix seconds, point], ...] */
int jm_proxy_write_metric(const struct jm_proxy_trace *trace, const char *name,
                          enum jm_proxy_points points, struct jm_buffer *out, struct jm_error *err);
/* {name: [[seconds from the start, value], ...], deriv__name: ...} */
int jm_proxy_write_all(const struct jm_proxy_trace *trace, struct jm_buffer *out,
                       struct jm_error *err);

#endif
