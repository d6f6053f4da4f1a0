/* The traces of jobs, of main and of nodes. */
#include <errno.h>
#include <string.h>

#include "agent/daemon/tree/nodes.h"
#include "api/query.h"
#include "api/reading.h"
#include "base/text.h"
#include "formats/quantity.h"
#include "formats/timestamp.h"
#include "metrics/trace_zoom.h"
#include "report/trace.h"
#include "report/view.h"
#include "store/trace_read.h"

struct question {
    bool is_daemons; /* It is about main or the node. */
    bool cut;
    struct jm_trace_zoom zoom;
    char metric[JM_TRACE_NAME_MAX];
};

#define POINTS_MAX 10000

/* Answers the request if a parameter is wrong. */
static bool read_zoom(struct jm_request *request, struct jm_trace_zoom *zoom)
{
    struct jm_error err, why;
    double points = -1;
    const char *rate = jm_query_text(request, "rate");
    int rc = jm_query_number(request, "from", jm_timestamp_parse, &zoom->from, &err);
    if (rc == 0)
        rc = jm_query_number(request, "to", jm_timestamp_parse, &zoom->to, &err);
    if (rc == 0)
        rc = jm_query_number(request, "points", jm_count_parse, &points, &err);
    if (rc == 0 && rate && jm_switch_parse(rate, &zoom->rate, &why) < 0)
        rc = jm_fail(&err, -EINVAL, "rate: %s", why.message);
    if (rc == 0 && points >= 0 && (points < 2 || points > POINTS_MAX))
        rc = jm_fail(&err, -EINVAL, "points: give 2 to %d", POINTS_MAX);
    if (rc == 0 && zoom->to != 0 && zoom->to < zoom->from)
        rc = jm_fail(&err, -EINVAL, "to: it is before `from`");
    if (rc < 0)
        jm_reply_error(request, 400, "%s", err.message);
    zoom->max_points = rc == 0 && points > 0 ? (size_t)points : 0;
    return rc == 0;
}

static struct jm_trace_source source_of(const struct jm_job_reading *reading,
                                        const struct question *question)
{
    return (struct jm_trace_source){.state_dir = question->is_daemons ? reading->node_dir
                                                                      : reading->state_dir,
                                    .job_id = reading->job_id};
}

static int answer_names(const struct jm_job_reading *reading, const void *arguments,
                        struct jm_buffer *body, struct jm_error *err)
{
    const struct question *question = arguments;
    struct jm_trace_source source = source_of(reading, question);
    struct jm_series_set names = {0};
    int rc = jm_trace_list(&source, &names, err);
    if (rc == -ENOENT && (question->is_daemons || reading->report->live_part_count > 0))
        rc = 0;
    if (rc == 0) {
        struct json_object *value = json_object_new_object();
        jm_trace_names_sort(&names);
        jm_trace_names_put(value, &names);
        if (question->cut)
            jm_view_bound_names(value);
        rc = jm_answer_json(value, body, err);
    }
    jm_series_set_free(&names);
    return jm_answer_failure(reading, rc, err);
}

static int answer_curve(const struct jm_job_reading *reading, const void *arguments,
                        struct jm_buffer *body, struct jm_error *err)
{
    const struct question *question = arguments;
    struct jm_trace_source source = source_of(reading, question);
    struct jm_trace_curve curve;
    int rc = jm_trace_read(&source, question->metric, &curve, err);
    if (rc == -ENOENT)
        return jm_fail(err, rc, "there is no trace of %.200s for %s\"%.200s\"", question->metric,
                       question->is_daemons ? "" : "job ", reading->job_id);
    if (rc == 0) {
        jm_trace_curve_zoom(&curve, question->zoom);
        jm_trace_curve_json(body, &curve);
        jm_trace_curve_free(&curve);
    }
    return rc;
}

static void ask(struct jm_request *request, const char *job_id, bool is_daemons)
{
    struct question question = {.is_daemons = is_daemons, .cut = jm_request_query(request, "cut")};
    struct jm_archive_route route = {.answer = answer_names};
    if (jm_ends_with(request->route->pattern, "/trace")) {
        const char *metric = jm_request_query(request, "metric");
        if (!metric || !metric[0] || strlen(metric) >= sizeof question.metric) {
            jm_reply_error(request, 400, "give ?metric=NAME, with a name that .../series lists");
            return;
        }
        if (!read_zoom(request, &question.zoom))
            return;
        jm_copy_text(question.metric, sizeof question.metric, metric);
        route.answer = answer_curve;
    }
    jm_answer_from_archive(request, job_id, &route, &question, sizeof question);
}

static void get_of_job(struct jm_request *request)
{
    const char *id = request->params[0];
    ask(request, id, strcmp(id, JM_MAIN_VIEW) == 0 && !jm_request_query(request, "literal"));
}

static int write_member_names(struct jm_tree *tree, const char *name, struct jm_buffer *body)
{
    struct jm_series_set names = {0};
    int rc = jm_nodes_list_traces(tree, name, &names);
    jm_trace_names_sort(&names);
    jm_trace_names_json(body, &names);
    jm_series_set_free(&names);
    return rc;
}

static int write_member_curve(struct jm_tree *tree, const char *name, const char *metric,
                              struct jm_trace_zoom zoom, struct jm_buffer *body)
{
    struct jm_trace_curve curve;
    int rc = jm_nodes_read_trace(tree, name, metric ? metric : "", &curve);
    if (rc == 0) {
        jm_trace_curve_zoom(&curve, zoom);
        jm_trace_curve_json(body, &curve);
        jm_trace_curve_free(&curve);
    }
    return rc;
}

static void get_of_member(struct jm_request *request, const char *name)
{
    struct jm_tree *tree = ((const struct jm_daemon *)request->context)->tree;
    const char *metric = jm_request_query(request, "metric");
    struct jm_trace_zoom zoom = {0};
    if (!read_zoom(request, &zoom))
        return;
    struct jm_buffer body = {0};
    int rc = jm_ends_with(request->route->pattern, "/trace")
                 ? write_member_curve(tree, name, metric, zoom, &body)
                 : write_member_names(tree, name, &body);
    body.failed |= rc < 0;
    if (rc == -ENOENT)
        jm_reply_error(request, 404, "there is no node \"%.200s\"; /api/v1/nodes lists them", name);
    else if (rc == -ENODATA)
        jm_reply_error(request, metric && *metric ? 404 : 400,
                       "the root traces only the series that .../series lists; ask the node itself "
                       "for others");
    else
        jm_reply(request, 200, "application/json", &body);
    jm_buffer_free(&body);
}

static void get_of_node(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    if (strcmp(request->params[0], daemon->name) == 0)
        ask(request, JM_NODE_TRACE, true);
    else
        get_of_member(request, request->params[0]);
}

/* clang-format off */
#define PAIRS \
    "{\"type\":\"array\",\"items\":{\"type\":\"array\",\"minItems\":2,\"maxItems\":2}," \
    "\"description\":\"Pairs of Unix seconds and a value, which is null in a gap\"}"
#define KIND "\"kind\":{\"type\":\"string\",\"enum\":[\"counter\",\"gauge\"]}"

#define CURVE_RESPONSES \
    "\"responses\":{" \
    JM_OPENAPI_REPLY(200, "As jobmeter trace --json prints it", JM_OPENAPI_JSON( \
        "{\"type\":\"object\",\"required\":[\"kind\",\"period_seconds\",\"points\"]," \
        "\"properties\":{" KIND ",\"period_seconds\":{\"type\":\"number\"}," \
        "\"points\":" PAIRS ",\"min\":" PAIRS ",\"max\":" PAIRS "}}")) "," \
    JM_OPENAPI_ERROR(400, "No metric was named, or a parameter is wrong") "," \
    JM_OPENAPI_ARCHIVE_ERRORS "}"

#define NAMES_RESPONSES \
    "\"responses\":{" \
    JM_OPENAPI_REPLY(200, "Sorted by name", JM_OPENAPI_JSON( \
        "{\"type\":\"object\",\"required\":[\"series\"],\"properties\":{\"series\":{" \
        "\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{" \
        "\"name\":{\"type\":\"string\"}," KIND "}}}}}")) "," \
    JM_OPENAPI_ARCHIVE_ERRORS "}"

#define METRIC \
    "{\"name\":\"metric\",\"in\":\"query\",\"required\":true,\"schema\":{\"type\":\"string\"}," \
    "\"description\":\"A series, or a name without labels for the sum of all that have it\"}," \
    JM_OPENAPI_QUERY("from", "string", "The interval's start: RFC 3339 or Unix seconds") "," \
    JM_OPENAPI_QUERY("to", "string", "Its end") "," \
    JM_OPENAPI_QUERY("rate", "boolean", "Give a counter's increase per second") "," \
    JM_OPENAPI_QUERY("points", "integer", "Thin out to about this many, keeping peaks")
#define LITERAL \
    JM_OPENAPI_QUERY("literal", "string", "If present, main is the job of that id, not the sum")
#define CUT JM_OPENAPI_QUERY("cut", "string", "If present, a long list is cut to a bounded size")

const struct jm_route jm_routes_traces[] = {
    {JM_GET, "/api/v1/jobs/{id}/trace", JM_ACCESS_READ, get_of_job,
     "One series of a job, or of main, over time",
     "\"parameters\":[" METRIC "," LITERAL "]," CURVE_RESPONSES},
    {JM_GET, "/api/v1/jobs/{id}/series", JM_ACCESS_READ, get_of_job,
     "The series of a job, or of main, that have a trace",
     "\"parameters\":[" LITERAL "," CUT "]," NAMES_RESPONSES},
    {JM_GET, "/api/v1/nodes/{name}/trace", JM_ACCESS_READ, get_of_node,
     "One series of a node over time", "\"parameters\":[" METRIC "]," CURVE_RESPONSES},
    {JM_GET, "/api/v1/nodes/{name}/series", JM_ACCESS_READ, get_of_node,
     "The series of a node that have a trace", "\"parameters\":[" CUT "]," NAMES_RESPONSES},
    {0},
};
/* clang-format on */
