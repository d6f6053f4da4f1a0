/* The Metric Proxy's metrics over time, from native traces. */
#ifndef JM_ANALYSIS_COMPAT_PROXY_CURVE_H
#define JM_ANALYSIS_COMPAT_PROXY_CURVE_H

#include "analysis/compat/proxy_names.h"
#include "metrics/trace_curve.h"

/* `sources` has a curve of one trace for each of the formula's, and `out` gets the points that
 * have a value: the proxy's replies have no way to show a gap. 0 or -ENOMEM. */
int jm_proxy_curve(const struct jm_proxy_formula *formula, const struct jm_trace_curve *sources,
                   struct jm_trace_curve *out);

/* Merges neighbours until at most `max_points` (2 or more) are left. The first and the last time
 * stay, with a counter's totals and a gauge's mean and extremes. */
void jm_proxy_curve_thin(struct jm_trace_curve *curve, size_t max_points);

/* The change per second since the point before; 0 at the first. */
double jm_proxy_curve_slope(const struct jm_trace_curve *curve, size_t index);

#endif
