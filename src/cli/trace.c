#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "formats/json.h"
#include "report/report.h"
#include "store/trace_read.h"

enum form {
    TEXT,
    JSON,
    CSV
};

static void warn_of(void *context, const char *path, const char *why)
{
    (void)context;
    jm_cli_warn("%s: %s", path, why);
}

static const char *kind_name(bool is_gauge)
{
    return is_gauge ? "gauge" : "counter";
}

static int by_key(const void *left, const void *right)
{
    const struct jm_series *a = *(struct jm_series *const *)left;
    const struct jm_series *b = *(struct jm_series *const *)right;
    int order = strcmp(a->key, b->key);
    return order ? order : (int)a->kind - (int)b->kind;
}

static void add_list_json(struct jm_buffer *out, const struct jm_series_set *set)
{
    struct json_object *value = json_object_new_object();
    struct json_object *list = jm_json_put_array(value, "series");
    for (size_t i = 0; i < set->count; i++) {
        struct json_object *item = jm_json_put_object(list, NULL);
        jm_json_put_text(item, "name", set->items[i]->key);
        jm_json_put_text(item, "kind", kind_name(set->items[i]->kind == JM_GAUGE));
    }
    jm_json_write(value, out);
    out->failed |= jm_json_status() < 0;
    json_object_put(value);
}

static void add_list_line(struct jm_buffer *out, const struct jm_series *series, enum form form)
{
    const char *kind = kind_name(series->kind == JM_GAUGE);
    struct jm_buffer key = {0};
    jm_add_printable(&key, series->key);
    if (form == CSV) {
        jm_buffer_add_char(out, '"');
        for (const char *at = jm_buffer_text(&key); *at; at++)
            jm_buffer_append(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
        jm_buffer_printf(out, "\",%s\n", kind);
    } else {
        jm_buffer_printf(out, "%-8s %s\n", kind, jm_buffer_text(&key));
    }
    out->failed |= key.failed;
    jm_buffer_free(&key);
}

static int print_list(const struct jm_trace_source *source, enum form form)
{
    struct jm_series_set set = {0};
    struct jm_error err;
    int rc = jm_trace_list(source, &set, &err);
    if (rc == 0 && set.count == 0)
        rc = jm_fail(&err, -ENOENT, "job %s has no trace that can be read", source->job_id);
    struct jm_buffer out = {0};
    if (rc == 0) {
        qsort(set.items, set.count, sizeof(struct jm_series *), by_key);
        if (form == CSV)
            jm_buffer_add(&out, "name,kind\n");
        if (form == JSON)
            add_list_json(&out, &set);
        for (size_t i = 0; i < set.count && form != JSON; i++)
            add_list_line(&out, set.items[i], form);
    }
    jm_series_set_free(&set);
    return rc < 0 ? jm_cli_fail("%s", err.message) : jm_cli_print(&out);
}

static void add_number(struct jm_buffer *out, const char *before, double number, const char *absent)
{
    char text[JM_NUMBER_SIZE];
    jm_format_number(text, number);
    jm_buffer_add(out, before);
    jm_buffer_add(out, isfinite(number) ? text : absent);
}

static void add_json_pairs(struct jm_buffer *out, const char *member,
                           const struct jm_trace_curve *curve, size_t field_offset)
{
    jm_buffer_printf(out, ",\n  \"%s\": [", member);
    for (size_t i = 0; i < curve->count; i++) {
        double number;
        memcpy(&number, (const char *)&curve->points[i] + field_offset, sizeof number);
        add_number(out, i ? ",\n    [" : "\n    [", curve->points[i].time, "null");
        add_number(out, ", ", number, "null");
        jm_buffer_add_char(out, ']');
    }
    jm_buffer_add(out, "\n  ]");
}

/* Written directly, since json-c would take a kilobyte for each point. */
static void add_curve_json(struct jm_buffer *out, const struct jm_trace_curve *curve)
{
    jm_buffer_printf(out, "{\n  \"kind\": \"%s\"", kind_name(curve->is_gauge));
    add_number(out, ",\n  \"period_seconds\": ", curve->period_seconds, "null");
    add_json_pairs(out, "points", curve, offsetof(struct jm_trace_point, value));
    if (curve->is_gauge) {
        add_json_pairs(out, "min", curve, offsetof(struct jm_trace_point, min));
        add_json_pairs(out, "max", curve, offsetof(struct jm_trace_point, max));
    }
    jm_buffer_add(out, "\n}\n");
}

static void add_curve_csv(struct jm_buffer *out, const struct jm_trace_curve *curve)
{
    jm_buffer_add(out, curve->is_gauge ? "time,value,min,max\n" : "time,value\n");
    for (size_t i = 0; i < curve->count; i++) {
        const struct jm_trace_point *point = &curve->points[i];
        add_number(out, "", point->time, "");
        add_number(out, ",", point->value, "");
        if (curve->is_gauge) {
            add_number(out, ",", point->min, "");
            add_number(out, ",", point->max, "");
        }
        jm_buffer_add_char(out, '\n');
    }
}

static void add_curve_text(struct jm_buffer *out, const struct jm_trace_curve *curve)
{
    if (curve->is_gauge)
        jm_buffer_printf(out, "%12s %20s %20s %20s\n", "seconds", "mean", "min", "max");
    else
        jm_buffer_printf(out, "%12s %20s %20s\n", "seconds", "total", "per second");
    const struct jm_trace_point *before = NULL;
    for (size_t i = 0; i < curve->count; i++) {
        const struct jm_trace_point *point = &curve->points[i];
        jm_buffer_printf(out, "%12.1f", point->time - curve->points[0].time);
        if (isnan(point->value)) {
            jm_buffer_printf(out, " %20s\n", "no data");
            continue;
        }
        jm_buffer_printf(out, " %20.13g", point->value);
        if (curve->is_gauge)
            jm_buffer_printf(out, " %20.13g %20.13g", point->min, point->max);
        else if (before)
            jm_buffer_printf(out, " %20.6g",
                             (point->value - before->value) / (point->time - before->time));
        jm_buffer_add_char(out, '\n');
        before = point;
    }
}

static int print_curve(const struct jm_trace_source *source, const char *metric, enum form form)
{
    struct jm_trace_curve curve;
    struct jm_error err;
    if (jm_trace_read(source, metric, &curve, &err) < 0)
        return jm_cli_fail("%s", err.message);
    struct jm_buffer out = {0};
    (form == JSON ? add_curve_json : form == CSV ? add_curve_csv : add_curve_text)(&out, &curve);
    jm_trace_curve_free(&curve);
    return jm_cli_print(&out);
}

static int print_job(const struct jm_args *args, const char *state_dir, const char *job_id)
{
    struct jm_trace_source source = {state_dir, job_id, warn_of, NULL};
    enum form form = jm_flag(args, "json") ? JSON : jm_flag(args, "csv") ? CSV : TEXT;
    const char *metric = jm_flag(args, "metric");
    return metric ? print_curve(&source, metric, form) : print_list(&source, form);
}

static int trace_main(const struct jm_args *args)
{
    if (jm_flag(args, "json") && jm_flag(args, "csv"))
        return jm_cli_misuse(args, "choose --json or --csv, not both");
    char path[PATH_MAX];
    const char *state_dir = jm_cli_state_dir(args, path);
    if (!state_dir)
        return JM_EXIT_FAILURE;
    if (args->operand_count > 0)
        return print_job(args, state_dir, args->operands[0]);

    char *newest = NULL;
    struct jm_error err;
    if (jm_report_newest(state_dir, jm_unix_seconds(), &newest, &err) < 0)
        return jm_cli_fail("%s", err.message);
    int status = print_job(args, state_dir, newest);
    free(newest);
    return status;
}

static const struct jm_flag flags[] = {
    {"metric", 0, "NAME", "print this series, or the sum of those with this name"},
    {"json", 0, NULL, "print JSON"},
    {"csv", 0, NULL, "print CSV"},
    {0},
};

const struct jm_command jm_command_trace = {
    .name = "trace",
    .usage = "[JOB] [--metric NAME] [--json | --csv]",
    .summary = "Show how a job's series changed over time",
    .details = "Without --metric, lists the series. JOB is the newest by default.",
    .flags = flags,
    .max_operands = 1,
    .main = trace_main,
};
