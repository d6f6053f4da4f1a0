/* The Metric Proxy's routes for the runs of one command: their values, and Extra-P's models. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "analysis/scaling.h"
#include "api/compat/proxy_survey.h"
#include "api/runs.h"
#include "base/text.h"
#include "formats/study_file.h"
#include "report/scaling/points.h"
#include "report/words.h"

#define MAX_PLOTTED 100000

static char *const size_name[JM_STUDY_MAX_PARAMS] = {"size"};

/* A run is {size, values: {name: number}}. */
static int visit(const struct jm_job_reading *reading, struct json_object *job,
                 struct json_object *runs, struct jm_error *err)
{
    struct jm_series_set series = {0};
    int rc = jm_proxy_read_series(reading, job, &series, err);
    struct json_object *run = rc == 0 ? jm_json_put_object(runs, NULL) : NULL;
    if (run) {
        jm_json_put_number(run, "size", fmax(jm_json_number(job, "size"), 1));
        struct json_object *values = jm_json_put_object(run, "values");
        for (size_t i = 0; i < series.count; i++) {
            const struct jm_series *item = series.items[i];
            if (item->kind != JM_HISTOGRAM)
                jm_json_put_number(values, item->key,
                                   item->kind == JM_COUNTER ? item->total
                                                            : item->gauge.sum / item->gauge.count);
        }
    }
    jm_series_set_free(&series);
    return rc;
}

/* A run that failed says nothing of how the command scales. */
static int visit_completed(const struct jm_job_reading *reading, struct json_object *job,
                           struct json_object *runs, struct jm_error *err)
{
    return jm_says(job, "state", "completed") ? visit(reading, job, runs, err) : 0;
}

static int by_size(const void *left, const void *right)
{
    double a = jm_json_number(*(struct json_object *const *)left, "size");
    double b = jm_json_number(*(struct json_object *const *)right, "size");
    return (a > b) - (a < b);
}

/* {name: [[size, value], ...]}, by size. Release it. */
static struct json_object *points_of(struct json_object *runs)
{
    struct json_object *points = json_object_new_object();
    if (jm_json_length(runs) > 1)
        json_object_array_sort(runs, by_size);
    for (size_t i = 0; i < jm_json_length(runs); i++) {
        struct json_object *run = jm_json_at(runs, i);
        for (jm_json_member value = jm_json_first(jm_json_get(run, "values")); value;
             value = value->next) {
            struct json_object *list = jm_json_get(points, jm_json_key(value));
            struct json_object *pair = jm_json_put_array(
                list ? list : jm_json_put_array(points, jm_json_key(value)), NULL);
            jm_json_put_number(pair, NULL, jm_json_number(run, "size"));
            jm_json_put_number(pair, NULL, jm_json_number(jm_json_value(value), NULL));
        }
    }
    return points;
}

static double number_at(struct json_object *pairs, size_t index, size_t member)
{
    return jm_json_number(jm_json_at(jm_json_at(pairs, index), member), NULL);
}

static int answer_points(struct json_object *runs, struct json_object *options,
                         struct jm_buffer *body, struct jm_error *err)
{
    (void)options;
    return jm_answer_json(points_of(runs), body, err);
}

/* mpi___time___mpi_send is the metric time of the callpath mpi->time->mpi_send. */
static void write_series(const char *name, struct json_object *pairs, struct jm_buffer *body)
{
    const char *kind = strstr(name, "___");
    struct jm_observation seen = {.metric = !kind                                ? "various"
                                            : jm_starts_with(kind, "___hits___") ? "hits"
                                            : jm_starts_with(kind, "___time___") ? "time"
                                            : jm_starts_with(kind, "___size___") ? "size"
                                                                                 : "various"};
    struct jm_buffer callpath = {0};
    for (const char *next; (next = strstr(name, "___")); name = next + strlen("___"))
        jm_buffer_printf(&callpath, "%.*s->", (int)(next - name), name);
    jm_buffer_add(&callpath, name);
    seen.callpath = jm_buffer_text(&callpath);
    for (size_t i = 0; i < jm_json_length(pairs); i++) {
        seen.at[0] = number_at(pairs, i, 0);
        seen.value = number_at(pairs, i, 1);
        jm_observation_write(&seen, size_name, body);
    }
    jm_drop_scratch(body, &callpath);
}

static int answer_export(struct json_object *runs, struct json_object *options,
                         struct jm_buffer *body, struct jm_error *err)
{
    (void)options;
    struct json_object *points = points_of(runs);
    /* Extra-P refuses a file in which a series lacks a point. */
    for (jm_json_member series = jm_json_first(points); series; series = series->next)
        if (jm_json_length(jm_json_value(series)) == jm_json_length(runs))
            write_series(jm_json_key(series), jm_json_value(series), body);
    json_object_put(points);
    if (jm_json_length(runs) == 0)
        return jm_fail(err, -ENODATA, "no run of that command has completed");
    return body->failed ? jm_fail(err, -ENOMEM, "no memory") : 0;
}

/* -ENODATA unless the pairs have two sizes. */
static int fit(struct json_object *pairs, struct jm_model *model)
{
    struct jm_study study = {0};
    int rc = jm_study_add_param(&study, size_name[0], NULL);
    for (size_t i = 0; i < jm_json_length(pairs) && rc == 0; i++) {
        struct jm_observation seen = {"", "", {number_at(pairs, i, 0)}, number_at(pairs, i, 1), 0};
        rc = jm_study_add(&study, &seen, NULL);
    }
    if (rc == 0)
        rc = study.sweep_count > 0 && study.sweeps[0]->count > 1
                 ? jm_model_fit(study.sweeps[0], 1, JM_MODE_EXTRAP, model)
                 : -ENODATA;
    jm_study_free(&study);
    return rc;
}

static int answer_models(struct json_object *runs, struct json_object *options,
                         struct jm_buffer *body, struct jm_error *err)
{
    (void)options;
    struct json_object *points = points_of(runs), *models = json_object_new_array();
    for (jm_json_member series = jm_json_first(points); series; series = series->next) {
        struct jm_model model;
        if (fit(jm_json_value(series), &model) < 0)
            continue;
        struct jm_buffer formula = {0};
        jm_add_formula(&formula, &model.formula, size_name, JM_NOTATION_LN);
        struct json_object *row = jm_json_put_array(models, NULL);
        jm_json_put_text(row, NULL, jm_json_key(series));
        jm_json_put_text(row, NULL, jm_buffer_text(&formula));
        jm_json_put_number(row, NULL, model.misfit.rss);
        jm_drop_scratch(body, &formula);
        jm_model_free(&model);
    }
    json_object_put(points);
    return jm_answer_json(models, body, err);
}

static int answer_plot(struct json_object *runs, struct json_object *options,
                       struct jm_buffer *body, struct jm_error *err)
{
    const char *metric = jm_json_text_or(options, "metric", "");
    struct json_object *points = points_of(runs);
    struct jm_model model;
    int rc = fit(jm_json_get(points, metric), &model);
    json_object_put(points);
    if (rc < 0)
        return jm_fail(err, rc, "there is no model of %.200s, which needs runs at two sizes",
                       metric);
    double start = jm_json_number(options, "start"), step = jm_json_number(options, "step");
    struct json_object *pairs = json_object_new_array();
    for (int i = 0; i < MAX_PLOTTED && start + i * step < jm_json_number(options, "end"); i++) {
        double at[JM_STUDY_MAX_PARAMS] = {start + i * step};
        struct json_object *pair = jm_json_put_array(pairs, NULL);
        jm_json_put_number(pair, NULL, at[0]);
        jm_json_put_number(pair, NULL, jm_model_predict(&model, at).value);
        /* The proxy has null where the formula has no value, as a logarithm at 0. */
        if (jm_json_length(pair) == 1)
            json_object_array_add(pair, NULL);
    }
    jm_model_free(&model);
    return jm_answer_json(pairs, body, err);
}

/* Takes over `options`. */
static void ask(struct jm_request *request, struct json_object *body,
                const struct jm_runs_route *route, struct json_object *options)
{
    const char *id = jm_proxy_required(request, body, "jobid");
    if (id && jm_json_put(options, "job", json_object_new_string(id))) {
        jm_answer_from_runs(request, route, options);
        return;
    }
    if (id)
        jm_proxy_refuse(request, 503, "no memory");
    json_object_put(options);
}

static void handle_points(struct jm_request *request)
{
    static const struct jm_runs_route route = {visit, answer_points, .refuse = jm_proxy_refuse};
    ask(request, NULL, &route, json_object_new_object());
}

static void handle_export(struct jm_request *request)
{
    static const struct jm_runs_route route = {visit_completed, answer_export,
                                               "text/plain; charset=utf-8", jm_proxy_refuse, false};
    ask(request, NULL, &route, json_object_new_object());
}

static void handle_models(struct jm_request *request)
{
    static const struct jm_runs_route route = {visit_completed, answer_models,
                                               .refuse = jm_proxy_refuse};
    ask(request, NULL, &route, json_object_new_object());
}

static void plot(struct jm_request *request, struct json_object *body)
{
    static const struct jm_runs_route route = {visit_completed, answer_plot,
                                               .refuse = jm_proxy_refuse};
    const char *metric = jm_proxy_required(request, body, "metric");
    if (!metric)
        return;
    const char *given_step = jm_proxy_argument(request, body, "step");
    double start = jm_number_in(jm_proxy_argument(request, body, "start"));
    double end = jm_number_in(jm_proxy_argument(request, body, "end"));
    double step = given_step ? jm_number_in(given_step) : 1;
    if (!(step > 0 && (end - start) / step <= MAX_PLOTTED)) {
        jm_proxy_refuse(request, 400,
                        "give numbers as start and end, and a step above 0 that makes at most "
                        "100,000 points");
        return;
    }
    struct json_object *options = json_object_new_object();
    jm_json_put_text(options, "metric", metric);
    jm_json_put_number(options, "start", start);
    jm_json_put_number(options, "end", end);
    jm_json_put_number(options, "step", step);
    ask(request, body, &route, options);
}

static void handle_plot(struct jm_request *request)
{
    jm_proxy_with_body(request, plot);
}

/* clang-format off */
#define JOBID JM_OPENAPI_QUERY("jobid", "string", "A job of the command")
#define EXPORT JM_PROXY_QUERY(JOBID) "\"responses\":{" \
    JM_OPENAPI_REPLY(200, "Extra-P's JSON Lines", JM_OPENAPI_TEXT) "," \
    JM_OPENAPI_REPLY(400, "Why it failed", JM_OPENAPI_JSON(JM_PROXY_ACK)) "}"
#define PLOTTED JM_PROXY_REPLIES("[size, value], without the end", JM_PROXY_LIST("{\"type\":\"array\",\"items\":{}}"))

const struct jm_route jm_routes_proxy_models[] = {
    {JM_GET, "/profiles/points", JM_ACCESS_READ, handle_points,
     "Metric Proxy: values over the runs of a job's command",
     JM_PROXY_QUERY(JOBID) JM_PROXY_REPLIES("[size, value] by metric", JM_PROXY_MAP(JM_PROXY_PAIRS))},
    {JM_GET, "/profiles/extrap", JM_ACCESS_READ, handle_export,
     "Metric Proxy: the runs of a job's command, for Extra-P", EXPORT},
    {JM_GET, "/model/download", JM_ACCESS_READ, handle_export,
     "Metric Proxy: the same as /profiles/extrap", EXPORT},
    {JM_GET, "/model/get", JM_ACCESS_READ, handle_models,
     "Metric Proxy: Extra-P's models of a job's command",
     JM_PROXY_QUERY(JOBID)
     JM_PROXY_REPLIES("[metric, formula, rss]", JM_PROXY_LIST("{\"type\":\"array\",\"items\":{}}"))},
    {JM_GET, "/model/plot", JM_ACCESS_READ, handle_plot, "Metric Proxy: one such model's values",
     JM_PROXY_QUERY(JOBID ","
         JM_OPENAPI_QUERY("metric", "string", "As /model/get names it") ","
         JM_OPENAPI_QUERY("start", "number", "The first size") ","
         JM_OPENAPI_QUERY("end", "number", "The size to stop before") ","
         JM_OPENAPI_QUERY("step", "number", "1 by default")) PLOTTED},
    {JM_POST, "/model/plot", JM_ACCESS_READ, handle_plot, "Metric Proxy: one such model's values",
     JM_PROXY_BODY(JM_PROXY_MEMBER("jobid", "string") "," JM_PROXY_MEMBER("metric", "string") ","
         JM_PROXY_MEMBER("start", "number") "," JM_PROXY_MEMBER("end", "number") ","
         JM_PROXY_MEMBER("step", "number")) PLOTTED},
    {0},
};
/* clang-format on */
