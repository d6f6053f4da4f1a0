/* libproxyclient: the ADMIRE Metric Proxy's C interface, counted by libjobmeter. New code is better
 * served by jobmeter.h. Functions are thread-safe, and return 0, or 1 for a wrong handle. */
#ifndef METRIC_PROXY_CLIENT_H
#define METRIC_PROXY_CLIENT_H

/* Programs written for the proxy get these from its header. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct MetricProxyClient MetricProxyClient;
typedef struct MetricProxyValue MetricProxyValue;

/* These count into has_started and has_finished. Values go on counting after a release. */
MetricProxyClient *metric_proxy_init(void);
int metric_proxy_release(MetricProxyClient *client);

/* The same name gives the same value. NULL for a name that is empty, or in use for the other kind.
 * `doc` may be NULL. */
MetricProxyValue *metric_proxy_counter_new(MetricProxyClient *client, const char *name,
                                           const char *doc);
MetricProxyValue *metric_proxy_gauge_new(MetricProxyClient *client, const char *name,
                                         const char *doc);

/* A negative amount, and a number that is not finite, are refused with 1. */
int metric_proxy_counter_inc(MetricProxyValue *counter, double amount);
int metric_proxy_gauge_set(MetricProxyValue *gauge, double value);

#ifdef __cplusplus
}
#endif

#endif
