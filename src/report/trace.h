/* Traces for scripts, the same from the command and from the daemon. */
#ifndef JM_REPORT_TRACE_H
#define JM_REPORT_TRACE_H

#include "metrics/series.h"
#include "metrics/trace_curve.h"

const char *jm_trace_kind_name(bool is_gauge);
void jm_trace_names_sort(struct jm_series_set *set);

/* Sets the member `series`. */
struct json_object;
void jm_trace_names_put(struct json_object *value, const struct jm_series_set *set);

/* Each appends to `out`. */
void jm_trace_names_json(struct jm_buffer *out, const struct jm_series_set *set);
void jm_trace_curve_json(struct jm_buffer *out, const struct jm_trace_curve *curve);
void jm_trace_curve_csv(struct jm_buffer *out, const struct jm_trace_curve *curve);

/* These read back what the first two wrote. 0 or -ENOMEM. */
int jm_trace_names_from_json(struct json_object *value, struct jm_series_set *out);
int jm_trace_curve_from_json(struct json_object *value, struct jm_trace_curve *out);

#endif
