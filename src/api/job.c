/* One job's report and goodput. */
#include <errno.h>

#include "api/reading.h"
#include "base/clock.h"
#include "report/goodput.h"
#include "report/training.h"

static int answer_report(const struct jm_job_reading *reading, const void *arguments,
                         struct jm_buffer *body, struct jm_error *err)
{
    (void)arguments;
    struct json_object *report = NULL;
    int rc = jm_report_build(reading->report, JM_REPORT_WHOLE, jm_unix_seconds(), &report, err);
    return rc < 0 ? jm_answer_failure(reading, rc, err) : jm_answer_json(report, body, err);
}

static void get_report(struct jm_request *request)
{
    jm_answer_from_archive(request, request->params[0],
                           &(struct jm_archive_route){.answer = answer_report}, NULL, 0);
}

static int answer_goodput(const struct jm_job_reading *reading, const void *arguments,
                          struct jm_buffer *body, struct jm_error *err)
{
    const struct jm_ledger_query *query = arguments;
    struct jm_training training;
    int rc = jm_training_query(reading->state_dir, reading->job_id, jm_unix_seconds(), *query,
                               &training, err);
    return rc < 0 ? jm_answer_failure(reading, rc, err)
                  : jm_answer_json(training.goodput, body, err);
}

/* A form sends the fields that were left blank. */
static const char *parameter_of(const void *request, const char *name)
{
    const char *value = jm_request_query(request, name);
    return value && value[0] ? value : NULL;
}

static void get_goodput(struct jm_request *request)
{
    struct jm_ledger_query query;
    struct jm_error err;
    if (jm_goodput_query_parse(parameter_of, request, "", &query, &err) < 0)
        jm_reply_error(request, 400, "%s", err.message);
    else
        jm_answer_from_archive(request, request->params[0],
                               &(struct jm_archive_route){.answer = answer_goodput}, &query,
                               sizeof query);
}

/* clang-format off */
#define REPORT_SCHEMA \
    "{\"type\":\"object\",\"required\":[\"format\",\"job\",\"findings\"],\"properties\":{" \
    "\"format\":{\"type\":\"integer\"},\"job\":{\"type\":\"object\"}," \
    "\"counters\":{\"type\":\"object\"},\"gauges\":{\"type\":\"object\"}," \
    "\"goodput\":{\"type\":\"object\"},\"findings\":{\"type\":\"array\",\"items\":{}}}}"

#define GOODPUT_SCHEMA \
    "{\"type\":\"object\",\"properties\":{\"elapsed_seconds\":{\"type\":\"number\"}," \
    "\"productive_seconds\":{\"type\":\"number\"},\"goodput_percent\":{\"type\":\"number\"}," \
    "\"disruptions\":{\"type\":\"integer\"},\"badput_seconds\":{\"type\":\"object\"," \
    "\"additionalProperties\":{\"type\":\"number\"}}}}"

const struct jm_route jm_routes_job[] = {
    {JM_GET, "/api/v1/jobs/{id}", JM_ACCESS_READ, get_report, "A job's report",
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "As jobmeter report --json prints it", JM_OPENAPI_JSON(REPORT_SCHEMA)) ","
     JM_OPENAPI_ARCHIVE_ERRORS "}"},
    {JM_GET, "/api/v1/jobs/{id}/goodput", JM_ACCESS_READ, get_goodput,
     "A training job's goodput, in all or over an interval",
     "\"parameters\":["
     JM_OPENAPI_QUERY("from", "string", "The interval's start: RFC 3339 or Unix seconds") ","
     JM_OPENAPI_QUERY("to", "string", "Its end") ","
     JM_OPENAPI_QUERY("window", "string", "Its length, in place of from: 90s, 1h or 7d") ","
     JM_OPENAPI_QUERY("ideal-step", "string", "The step time to measure deviation from") "],"
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "As jobmeter goodput --json prints it", JM_OPENAPI_JSON(GOODPUT_SCHEMA)) ","
     JM_OPENAPI_ERROR(400, "A parameter is wrong") ","
     JM_OPENAPI_ARCHIVE_ERRORS "}"},
    {0},
};
/* clang-format on */
