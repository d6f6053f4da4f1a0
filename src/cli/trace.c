#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/remote.h"
#include "report/report.h"
#include "report/trace.h"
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

static void add_list_line(struct jm_buffer *out, const struct jm_series *series, enum form form)
{
    const char *kind = jm_trace_kind_name(series->kind == JM_GAUGE);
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

static int print_names(struct jm_series_set *set, enum form form)
{
    struct jm_buffer out = {0};
    jm_trace_names_sort(set);
    if (form == CSV)
        jm_buffer_add(&out, "name,kind\n");
    if (form == JSON)
        jm_trace_names_json(&out, set);
    for (size_t i = 0; i < set->count && form != JSON; i++)
        add_list_line(&out, set->items[i], form);
    return jm_cli_print(&out);
}

static int print_list(const struct jm_trace_source *source, enum form form)
{
    struct jm_series_set set = {0};
    struct jm_error err;
    int rc = jm_trace_list(source, &set, &err);
    if (rc == 0 && set.count == 0)
        rc = jm_fail(&err, -ENOENT, "job %s has no trace that can be read", source->job_id);
    int status = rc < 0 ? jm_cli_fail("%s", err.message) : print_names(&set, form);
    jm_series_set_free(&set);
    return status;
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

static enum form form_of(const struct jm_args *args)
{
    return jm_flag(args, "json") ? JSON : jm_flag(args, "csv") ? CSV : TEXT;
}

/* Frees it. */
static int print_curve(struct jm_trace_curve curve, enum form form)
{
    struct jm_buffer out = {0};
    (form == JSON  ? jm_trace_curve_json
     : form == CSV ? jm_trace_curve_csv
                   : add_curve_text)(&out, &curve);
    jm_trace_curve_free(&curve);
    return jm_cli_print(&out);
}

static int print_job(const struct jm_args *args, const char *state_dir, const char *job_id)
{
    struct jm_trace_source source = {state_dir, job_id, warn_of, NULL};
    const char *metric = jm_flag(args, "metric");
    if (!metric)
        return print_list(&source, form_of(args));
    struct jm_trace_curve curve;
    struct jm_error err;
    return jm_trace_read(&source, metric, &curve, &err) < 0 ? jm_cli_fail("%s", err.message)
                                                            : print_curve(curve, form_of(args));
}

static int print_remote(const struct jm_args *args)
{
    bool list = !jm_flag(args, "metric");
    struct json_object *value = jm_cli_ask_job(args, args->operands[0], list ? "/series" : "/trace",
                                               (const char *[]){"metric", NULL});
    if (!value)
        return JM_EXIT_FAILURE;
    struct jm_series_set set = {0};
    struct jm_trace_curve curve;
    int rc = list ? jm_trace_names_from_json(value, &set) : jm_trace_curve_from_json(value, &curve);
    int status = rc < 0 ? jm_cli_fail("no memory")
                 : list ? print_names(&set, form_of(args))
                        : print_curve(curve, form_of(args));
    jm_series_set_free(&set);
    json_object_put(value);
    return status;
}

static int trace_main(const struct jm_args *args)
{
    if (jm_flag(args, "json") && jm_flag(args, "csv"))
        return jm_cli_misuse(args, "choose --json or --csv, not both");
    if (jm_cli_url(args))
        return print_remote(args);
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
    JM_URL_FLAG,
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
