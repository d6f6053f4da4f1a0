/* One job's report, view and goodput, and two jobs compared. */
#include <errno.h>
#include <string.h>

#include "agent/daemon/catalogue/kept_view.h"
#include "api/query.h"
#include "api/reading.h"
#include "base/clock.h"
#include "report/compare.h"
#include "report/goodput.h"
#include "report/training.h"
#include "report/view.h"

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

static int answer_view(const struct jm_job_reading *reading, const void *arguments,
                       struct jm_buffer *body, struct jm_error *err)
{
    (void)arguments;
    return jm_answer_failure(reading,
                             jm_kept_view_get(reading->node_dir, reading->report, body, err), err);
}

static void get_view(struct jm_request *request)
{
    jm_answer_from_archive(request, request->params[0],
                           &(struct jm_archive_route){.answer = answer_view}, NULL, 0);
}

static int compare(const struct jm_job_reading *reading, const char *other_id, bool cut,
                   struct jm_buffer *body, struct jm_error *err)
{
    struct jm_report_source source = {.state_dir = reading->state_dir, .job_id = other_id};
    struct json_object *a = NULL, *b = NULL, *comparison = NULL;
    double now = jm_unix_seconds();
    int rc = jm_answer_failure(
        reading, jm_report_build(reading->report, JM_REPORT_BRIEF, now, &a, err), err);
    if (rc == 0)
        rc = jm_answer_failure(&(struct jm_job_reading){.job_id = other_id},
                               jm_report_build(&source, JM_REPORT_BRIEF, now, &b, err), err);
    if (rc == 0)
        rc = jm_compare_build(a, b, &comparison);
    json_object_put(a);
    json_object_put(b);
    if (rc == 0 && cut)
        jm_view_bound_comparison(comparison);
    return rc < 0 ? rc : jm_answer_json(comparison, body, err);
}

static int answer_comparison(const struct jm_job_reading *reading, const void *other_id,
                             struct jm_buffer *body, struct jm_error *err)
{
    return compare(reading, other_id, false, body, err);
}

static int answer_cut_comparison(const struct jm_job_reading *reading, const void *other_id,
                                 struct jm_buffer *body, struct jm_error *err)
{
    return compare(reading, other_id, true, body, err);
}

static void get_comparison(struct jm_request *request)
{
    const char *a = jm_query_text(request, "a"), *b = jm_query_text(request, "b");
    struct jm_archive_route route = {
        .answer = jm_request_query(request, "cut") ? answer_cut_comparison : answer_comparison};
    if (!a || !b)
        jm_reply_error(request, 400, "give two job ids, as in ?a=7301&b=7305");
    else
        jm_answer_from_archive(request, a, &route, b, strlen(b) + 1);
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

static const char *parameter_of(const void *request, const char *name)
{
    return jm_query_text(request, name);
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
    {JM_GET, "/api/v1/jobs/{id}/view", JM_ACCESS_READ, get_view,
     "A job's report at a bounded size, with what its charts need",
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "The report and more", JM_OPENAPI_JSON(REPORT_SCHEMA)) ","
     JM_OPENAPI_ARCHIVE_ERRORS "}"},
    {JM_GET, "/api/v1/compare", JM_ACCESS_READ, get_comparison, "Two jobs side by side",
     "\"parameters\":[" JM_OPENAPI_QUERY("a", "string", "A job's id") ","
     JM_OPENAPI_QUERY("b", "string", "The other's") ","
     JM_OPENAPI_QUERY("cut", "string", "If present, long lists keep their largest changes") "],"
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "As jobmeter compare --json prints it",
                      JM_OPENAPI_JSON("{\"type\":\"object\"}")) ","
     JM_OPENAPI_ERROR(400, "An id is missing") "," JM_OPENAPI_ARCHIVE_ERRORS "}"},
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
