/* A job as the web page draws it: its report, cut to a bounded size, and what its charts need.
 * docs/api.md lists the members. */
#ifndef JM_REPORT_VIEW_H
#define JM_REPORT_VIEW_H

#include "metrics/trace_curve.h"
#include "report/report.h"

#define JM_VIEW_POINTS 400
#define JM_VIEW_RANKS 256

/* Returns as jm_report_build() does. */
int jm_view_build(const struct jm_report_source *source, double now, struct json_object **out,
                  struct jm_error *err);

/* The same from a whole report that is built already, which becomes the view. 0 or -ENOMEM. */
int jm_view_from_report(struct json_object *report, const char *state_dir, const char *job_id,
                        double now);

/* These add to its `traces`: a curve that is cut down already, or series from the archive. A series
 * that cannot be read is left out. 0 or -ENOMEM. */
void jm_view_put_trace(struct json_object *view, const char *name,
                       const struct jm_trace_curve *curve);
int jm_view_read_traces(struct json_object *view, const char *state_dir, const char *job_id,
                        const char *const *names, size_t count);

/* These bound other things that the page fetches: a job's or a step's command, a list of traced
 * series, and a comparison. Check jm_json_status() afterwards. */
void jm_view_cut_command(struct json_object *value);
void jm_view_bound_names(struct json_object *names);
void jm_view_bound_comparison(struct json_object *comparison);

/* Its parts. Check jm_json_status() afterwards. */
void jm_view_bound(struct json_object *report);
int jm_view_put_ledger(struct json_object *view, const char *state_dir, const char *job_id,
                       double now);

/* Appends [x, y] to `array`; a `y` that is no number is null. Both are rounded for drawing. */
void jm_view_put_pair(struct json_object *array, double x, double y);

#endif
