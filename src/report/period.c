#include "report/period.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "analysis/io.h"
#include "analysis/period.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/units.h"
#include "report/layout.h"

/* A signal's time past this is taken for a date. */
#define FIRST_DATE 1e9
#define LAST_DATE 1e10

static void put_period(struct json_object *value, const struct jm_period *period,
                       const char *metric)
{
    jm_json_put(value, "periodic", json_object_new_boolean(period->periodic));
    if (period->periodic)
        jm_json_put_number(value, "period_seconds", period->seconds);
    else if (value)
        json_object_object_add(value, "period_seconds", NULL);
    jm_json_put_number(value, "confidence", round(period->confidence * 100) / 100);
    jm_json_put_text(value, "reason", period->periodic ? NULL : period->why_not);
    jm_json_put_text(value, "metric", *metric ? metric : NULL);
    jm_json_put_seconds(value, "start_time", period->covered.start);
    jm_json_put_seconds(value, "end_time", period->covered.end);
    jm_json_put_seconds(value, "next_phase_time", period->next_phase_time);
    struct json_object *phases = jm_json_put_array(value, "phases");
    size_t count = period->phase_count;
    for (size_t i = count > JM_PERIOD_MAX_PHASES ? count - JM_PERIOD_MAX_PHASES : 0; i < count;
         i++) {
        struct json_object *phase = jm_json_put_array(phases, NULL);
        jm_json_put_seconds(phase, NULL, period->phases[i].start);
        jm_json_put_seconds(phase, NULL, period->phases[i].end);
    }
}

int jm_period_of_signal(const struct jm_signal *signal, const char *metric,
                        struct json_object **out, struct jm_error *err)
{
    struct jm_period period;
    int rc = jm_period_find(signal, &period, err);
    *out = rc == 0 ? json_object_new_object() : NULL;
    if (*out)
        put_period(*out, &period, metric);
    free(period.phases);
    if (rc < 0 || (jm_json_status() == 0 && *out))
        return rc;
    json_object_put(*out);
    *out = NULL;
    return jm_fail(err, -ENOMEM, "no memory to describe the period");
}

static int of_curve(const struct jm_trace_curve *curve, const char *metric,
                    struct json_object **out, struct jm_error *err)
{
    struct jm_signal signal = {0};
    int rc = jm_signal_from_curve(curve, &signal) < 0
                 ? jm_fail(err, -ENOMEM, "no memory for the trace")
                 : jm_period_of_signal(&signal, metric, out, err);
    free(signal.points);
    return rc;
}

static bool is_periodic(struct json_object *value)
{
    return json_object_get_boolean(jm_json_get(value, "periodic"));
}

int jm_period_of_job(const struct jm_trace_source *source, const char *metric,
                     struct json_object **out, struct jm_error *err)
{
    static const char *const usual[] = {JM_SERIES_IO_BYTES, "jobmeter_written_bytes_total",
                                        "jobmeter_read_bytes_total"};
    const char *const *metrics = metric ? &metric : usual;
    size_t count = metric ? 1 : JM_COUNT(usual);
    struct jm_trace_curve curves[JM_COUNT(usual)] = {0};
    int rc = metric ? jm_trace_read(source, metric, curves, err)
                    : jm_trace_read_many(source, metrics, count, curves, err);
    *out = NULL;
    for (size_t i = 0; i < count; i++) {
        struct json_object *value = NULL;
        if (rc == 0 && (metric || curves[i].count > 0) && !is_periodic(*out))
            rc = of_curve(&curves[i], metrics[i], &value, err);
        bool replaces = !*out || is_periodic(value);
        json_object_put(replaces ? *out : value);
        *out = replaces ? value : *out;
        jm_trace_curve_free(&curves[i]);
    }
    if (rc == 0 && !*out)
        return jm_fail(err, -ENOENT,
                       "job %.200s has no trace of its I/O; name a series with --metric",
                       source->job_id);
    if (rc < 0) {
        json_object_put(*out);
        *out = NULL;
    }
    return rc;
}

static void add_seconds(struct jm_buffer *out, double seconds)
{
    jm_buffer_printf(out, seconds < 1000 ? "%.4g s" : "%.0f s", seconds);
    if (seconds >= 120)
        jm_buffer_printf(out, " (%s)", jm_duration(seconds).text);
}

static void add_next(struct json_object *value, double now, struct jm_buffer *out)
{
    double next = jm_json_number(value, "next_phase_time"), end = jm_json_number(value, "end_time");
    time_t whole = next > FIRST_DATE && next < LAST_DATE ? (time_t)round(next) : 0;
    struct tm local;
    char date[32];
    if (whole && localtime_r(&whole, &local) && strftime(date, sizeof date, "%F %T", &local))
        jm_buffer_printf(out, "Next phase  %s, ", date);
    else
        jm_buffer_printf(out, "Next phase  at %.6g s, ", next);
    if (whole && next > now)
        jm_buffer_printf(out, "in %s\n", jm_duration(next - now).text);
    else
        jm_buffer_printf(out, "%s after the data ends\n", jm_duration(next - end).text);
}

void jm_period_text(struct json_object *value, double now, struct jm_buffer *out)
{
    struct jm_buffer line = {0};
    const char *metric = jm_json_text(value, "metric");
    if (is_periodic(value)) {
        jm_buffer_add(out, "Periodic    every ");
        add_seconds(out, jm_json_number(value, "period_seconds"));
        jm_buffer_printf(out, ", with confidence %.2f\n", jm_json_number(value, "confidence"));
        struct json_object *phases = jm_json_get(value, "phases");
        size_t count = jm_json_length(phases);
        double busy = 0;
        for (size_t i = 0; i < count; i++)
            busy += jm_json_number(jm_json_at(jm_json_at(phases, i), 1), NULL) -
                    jm_json_number(jm_json_at(jm_json_at(phases, i), 0), NULL);
        jm_buffer_printf(out, "Phases      %zu%s, of %s on average\n", count,
                         count == JM_PERIOD_MAX_PHASES ? " or more" : "",
                         jm_duration(busy / (double)count).text);
        add_next(value, now, out);
    } else {
        jm_buffer_printf(&line, "%s.", jm_json_text_or(value, "reason", "no reason was given"));
        jm_add_wrapped(out, "Not periodic: ", 2, &line, 0);
    }
    double seconds = jm_json_number(value, "end_time") - jm_json_number(value, "start_time");
    jm_buffer_printf(&line, "%s%s%s", jm_duration(seconds).text, metric ? " of " : "",
                     metric ? metric : "");
    jm_add_wrapped(out, "From        ", 12, &line, 0);
    jm_drop_scratch(out, &line);
}
