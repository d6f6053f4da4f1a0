/* Scaling models of a command's runs, and advice on its size. */
#include "report/scaling.h"

#include <errno.h>

#include "api/runs.h"
#include "base/array.h"
#include "base/clock.h"

static int visit(const struct jm_job_reading *reading, struct json_object *job,
                 struct json_object *runs, struct jm_error *err)
{
    (void)job;
    struct json_object *report = NULL;
    int rc = jm_report_build(reading->report, JM_REPORT_BRIEF, jm_unix_seconds(), &report, err);
    if (rc == 0)
        jm_runs_add(runs, report);
    json_object_put(report);
    return rc;
}

static int answer_with(int code, struct json_object *value, struct jm_buffer *body,
                       struct jm_error *err)
{
    if (code == 0)
        return jm_answer_json(value, body, err);
    json_object_put(value);
    return code;
}

static int answer_models(struct json_object *runs, struct json_object *options,
                         struct jm_buffer *body, struct jm_error *err)
{
    struct json_object *value = NULL;
    if (!jm_json_get(options, "curve"))
        jm_json_put_text(options, "curve", "");
    int rc = jm_models_of_runs(runs, options, &value, err);
    return answer_with(rc, value, body, err);
}

static int answer_advice(struct json_object *runs, struct json_object *options,
                         struct jm_buffer *body, struct jm_error *err)
{
    struct json_object *value = NULL;
    int rc = jm_advice_of_runs(runs, options, &value, err);
    return answer_with(rc, value, body, err);
}

static void ask(struct jm_request *request, const struct jm_runs_route *route)
{
    static const char *const names[] = {"command", "job",   "where",    "params",
                                        "metric",  "mode",  "predict",  "curve",
                                        "at",      "sizes", "deadline", "efficiency"};
    struct json_object *options = json_object_new_object();
    for (size_t i = 0; i < JM_COUNT(names); i++) {
        const char *value = jm_request_query(request, names[i]);
        /* Not jm_json_put_text(), since an id need not be UTF-8. */
        if (value && *value)
            jm_json_put(options, names[i], json_object_new_string(value));
    }
    if (!jm_json_get(options, "command") != !jm_json_get(options, "job")) {
        jm_answer_from_runs(request, route, options);
        return;
    }
    json_object_put(options);
    jm_reply_error(request, 400, "give either command, a part of one, or job, the id of a run");
}

static void get_models(struct jm_request *request)
{
    static const struct jm_runs_route route = {visit, answer_models, .numbers_may_differ = true};
    ask(request, &route);
}

static void get_advice(struct jm_request *request)
{
    static const struct jm_runs_route route = {visit, answer_advice, .numbers_may_differ = true};
    ask(request, &route);
}

/* clang-format off */
#define OPERATION(parameters, description, list) \
    "\"parameters\":[" \
    JM_OPENAPI_QUERY("command", "string", "Take the runs whose command has this text") "," \
    JM_OPENAPI_QUERY("job", "string", "Or those of this job's command") "," \
    JM_OPENAPI_QUERY("where", "string", "Only those with these parameters: NAME=VALUE,...") "," \
    JM_OPENAPI_QUERY("params", "string", "Take only these parameters: NAME,...") "," \
    parameters "],\"responses\":{" \
    JM_OPENAPI_REPLY(200, description, JM_OPENAPI_JSON( \
        "{\"type\":\"object\",\"required\":[\"" list "\"],\"properties\":{" \
        "\"" list "\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}," \
        "\"next_runs\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}," \
        "\"why\":{\"type\":\"string\"}}}")) "," \
    JM_OPENAPI_ERROR(400, "A parameter is wrong") "," \
    JM_OPENAPI_ARCHIVE_ERRORS "}"

const struct jm_route jm_routes_scaling[] = {
    {JM_GET, "/api/v1/model", JM_ACCESS_READ, get_models, "How a command's runs scale",
     OPERATION(
         JM_OPENAPI_QUERY("metric", "string", "wall_seconds by default, or all") ","
         JM_OPENAPI_QUERY("mode", "string", "default, extrap or extrap-negative") ","
         JM_OPENAPI_QUERY("predict", "string", "Points like ranks=8,n=20, with ; between") ","
         JM_OPENAPI_QUERY("curve", "string", "The parameter to plot along; by default the first"),
         "As jobmeter model --json --curve prints it", "models")},
    {JM_GET, "/api/v1/advice", JM_ACCESS_READ, get_advice, "How many ranks to give a command",
     OPERATION(
         JM_OPENAPI_QUERY("at", "string", "The problem's parameters, like n=20") ","
         JM_OPENAPI_QUERY("sizes", "string", "The counts of ranks to compare, like 8,16,32") ","
         JM_OPENAPI_QUERY("deadline", "string", "Seconds, or a duration like 2h") ","
         JM_OPENAPI_QUERY("efficiency", "number", "The least that is efficient; 0.7 by default"),
         "As jobmeter advise --json prints it", "sizes")},
    {0},
};
/* clang-format on */
