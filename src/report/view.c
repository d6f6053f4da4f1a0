#include "report/view.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "metrics/trace_zoom.h"
#include "report/trace.h"
#include "store/trace_read.h"

#define TRACES_MAX 12

static const char *const usual_series[] = {
    "jobmeter_cpu_seconds_total",         "jobmeter_cpu_wait_seconds_total",
    "jobmeter_mpi_seconds_total",         "jobmeter_rss_bytes",
    "jobmeter_read_bytes_total",          "jobmeter_written_bytes_total",
    "jobmeter_job_gpu_utilization_ratio", "jobmeter_job_gpu_memory_bytes",
};

void jm_view_put_pair(struct json_object *array, double x, double y)
{
    struct json_object *pair = jm_json_put(array, NULL, json_object_new_array_ext(2));
    jm_json_put_number(pair, NULL, round(x * 1000) / 1000);
    /* Five significant digits. */
    double scale = pow(10, 4 - floor(log10(fabs(y))));
    if (isfinite(y))
        jm_json_put_number(pair, NULL,
                           scale >= 1 && scale < 1e18 ? round(y * scale) / scale
                           : scale < 1                ? round(y)
                                                      : y);
    else if (pair)
        json_object_array_add(pair, NULL);
}

void jm_view_put_trace(struct json_object *view, const char *name,
                       const struct jm_trace_curve *curve)
{
    struct json_object *traces = jm_json_get(view, "traces");
    struct json_object *value =
        jm_json_put_object(traces ? traces : jm_json_put_object(view, "traces"), name);
    jm_json_put_text(value, "kind", jm_trace_kind_name(curve->is_gauge));
    jm_json_put_seconds(value, "period_seconds", curve->period_seconds);
    struct json_object *points = jm_json_put_array(value, "points");
    struct json_object *min = jm_json_put_array(value, "min");
    struct json_object *max = jm_json_put_array(value, "max");
    for (size_t i = 0; i < curve->count; i++) {
        const struct jm_trace_point *point = &curve->points[i];
        jm_view_put_pair(points, point->time, point->value);
        jm_view_put_pair(min, point->time, point->min);
        jm_view_put_pair(max, point->time, point->max);
    }
}

static size_t add_name(const char **names, size_t count, const char *name)
{
    for (size_t i = 0; i < count && name; i++)
        if (strcmp(names[i], name) == 0)
            return count;
    if (name && count < TRACES_MAX)
        names[count++] = name;
    return count;
}

static size_t choose_series(struct json_object *view, const char **names)
{
    size_t count = 0;
    for (size_t i = 0; i < JM_COUNT(usual_series); i++)
        count = add_name(names, count, usual_series[i]);
    struct json_object *findings = jm_json_get(view, "findings");
    for (size_t i = 0; i < jm_json_length(findings); i++) {
        struct json_object *series = jm_json_get(jm_json_at(findings, i), "series");
        for (size_t k = 0; k < jm_json_length(series); k++)
            count = add_name(names, count, jm_json_text(jm_json_at(series, k), NULL));
    }
    return count;
}

int jm_view_read_traces(struct json_object *view, const char *state_dir, const char *job_id,
                        const char *const *names, size_t count)
{
    struct jm_trace_source source = {.state_dir = state_dir, .job_id = job_id};
    int rc = 0;
    /* A few at a time, since a whole curve may take megabytes. */
    for (size_t first = 0; first < count && rc != -ENOMEM; first += TRACES_MAX) {
        struct jm_trace_curve curves[TRACES_MAX];
        size_t batch = count - first < TRACES_MAX ? count - first : TRACES_MAX;
        rc = jm_trace_read_many(&source, names + first, batch, curves, NULL);
        for (size_t i = 0; i < batch; i++) {
            jm_trace_curve_zoom(&curves[i],
                                (struct jm_trace_zoom){.rate = true, .max_points = JM_VIEW_POINTS});
            if (curves[i].count > 0)
                jm_view_put_trace(view, names[first + i], &curves[i]);
            jm_trace_curve_free(&curves[i]);
        }
    }
    return rc == -ENOMEM ? rc : 0;
}

static int put_traces(struct json_object *view, const struct jm_trace_source *source)
{
    const char *names[TRACES_MAX];
    size_t count = choose_series(view, names);
    return jm_view_read_traces(view, source->state_dir, source->job_id, names, count);
}

static int put_names(struct json_object *view, const struct jm_trace_source *source)
{
    struct jm_series_set names = {0};
    int rc = jm_trace_list(source, &names, NULL);
    jm_trace_names_sort(&names);
    jm_trace_names_put(view, &names);
    jm_series_set_free(&names);
    return rc;
}

int jm_view_from_report(struct json_object *report, const char *state_dir, const char *job_id,
                        double now)
{
    /* What keeps a trace from being read is in the report's `unchecked` already. */
    struct jm_trace_source source = {.state_dir = state_dir, .job_id = job_id};
    if (state_dir &&
        (put_traces(report, &source) == -ENOMEM || put_names(report, &source) == -ENOMEM ||
         (jm_json_get(report, "goodput") &&
          jm_view_put_ledger(report, state_dir, job_id, now) == -ENOMEM)))
        return -ENOMEM;
    jm_view_bound(report);
    return jm_json_status();
}

int jm_view_build(const struct jm_report_source *source, double now, struct json_object **out,
                  struct jm_error *err)
{
    struct json_object *view = NULL;
    int rc = jm_report_build(source, JM_REPORT_WHOLE, now, &view, err);
    if (rc == 0 && (rc = jm_view_from_report(view, source->state_dir, source->job_id, now)) < 0) {
        json_object_put(view);
        return jm_fail(err, rc, "no memory for the job's view");
    }
    *out = view;
    return rc;
}
