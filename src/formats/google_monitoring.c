#include "formats/google_monitoring.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/fitting.h"

#define TYPE_PREFIX "custom.googleapis.com/jobmeter/"
#define TYPE_BYTES_MAX 200
#define VALUE_BYTES_MAX 1024

static void put_label(struct json_object *labels, const char *name, const char *value)
{
    struct jm_buffer text = {0};
    jm_add_utf8(&text, value);
    jm_shorten(&text, 0, VALUE_BYTES_MAX);
    jm_json_put_text(labels, name, jm_buffer_text(&text));
    jm_buffer_free(&text);
}

static void put_metric(struct json_object *metric, const struct jm_google_point *point)
{
    struct jm_buffer text = {0};
    jm_buffer_add(&text, TYPE_PREFIX);
    jm_add_plain_name(&text, point->name, "");
    jm_shorten(&text, 0, TYPE_BYTES_MAX);
    jm_json_put_text(metric, "type", jm_buffer_text(&text));
    struct json_object *labels = jm_json_put_object(metric, "labels");
    for (size_t i = 0; i < point->label_count; i++) {
        jm_fit_label_name(point->labels, point->label_count, i, &text);
        put_label(labels, jm_buffer_text(&text), point->labels[i].value);
    }
    jm_buffer_free(&text);
}

static void put_resource(struct json_object *to, const struct jm_google_resource *resource)
{
    jm_json_put_text(to, "type", resource->job ? "generic_task" : "generic_node");
    struct json_object *labels = jm_json_put_object(to, "labels");
    put_label(labels, "project_id", resource->project);
    put_label(labels, "location", resource->location);
    put_label(labels, "namespace", resource->space);
    if (resource->job)
        put_label(labels, "job", resource->job);
    put_label(labels, resource->job ? "task_id" : "node_id", resource->member);
}

/* A metric's type is fixed by its first point, so it follows from the name alone. These two are
 * whole numbers in Google's goodput library. */
static bool is_whole(const char *name)
{
    return strcmp(name, "disruptions") == 0 || strcmp(name, "max_productive_steps") == 0;
}

struct json_object *jm_google_time_series(const struct jm_google_resource *resource,
                                          const struct jm_google_point *point)
{
    bool whole = is_whole(point->name), cumulative = !isnan(point->start_time);
    if (!isfinite(point->value) || (whole && fabs(point->value) >= 0x1p63) ||
        point->label_count > JM_GOOGLE_LABELS_MAX)
        return NULL;
    struct json_object *series = json_object_new_object();
    put_metric(jm_json_put_object(series, "metric"), point);
    put_resource(jm_json_put_object(series, "resource"), resource);
    jm_json_put_text(series, "metricKind", cumulative ? "CUMULATIVE" : "GAUGE");
    jm_json_put_text(series, "valueType", whole ? "INT64" : "DOUBLE");

    struct json_object *only = jm_json_put_object(jm_json_put_array(series, "points"), NULL);
    struct json_object *interval = jm_json_put_object(only, "interval");
    if (cumulative)
        jm_json_put_time(interval, "startTime", point->start_time);
    jm_json_put_time(interval, "endTime", point->time);
    struct json_object *value = jm_json_put_object(only, "value");
    if (whole) {
        char digits[JM_NUMBER_SIZE];
        snprintf(digits, sizeof digits, "%lld", llround(point->value));
        jm_json_put_text(value, "int64Value", digits);
    } else {
        jm_json_put_number(value, "doubleValue", point->value);
    }
    return series;
}

size_t jm_google_points_written(struct json_object *reply)
{
    struct json_object *details = jm_json_get(jm_json_get(reply, "error"), "details");
    for (size_t i = 0; i < jm_json_length(details); i++) {
        double count = jm_json_number(jm_json_at(details, i), "successPointCount");
        if (count > 0 && count <= JM_GOOGLE_SERIES_MAX)
            return (size_t)count;
    }
    return 0;
}
