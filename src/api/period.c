/* The period of a job's series. */
#include "report/period.h"

#include <errno.h>
#include <string.h>

#include "api/reading.h"
#include "base/text.h"

struct question {
    char metric[JM_TRACE_NAME_MAX]; /* Or "". */
};

static int answer(const struct jm_job_reading *reading, const void *arguments,
                  struct jm_buffer *body, struct jm_error *err)
{
    const struct question *question = arguments;
    const char *metric = question->metric[0] ? question->metric : NULL;
    struct jm_trace_source source = {.state_dir = reading->state_dir, .job_id = reading->job_id};
    struct json_object *value;
    int rc = jm_period_of_job(&source, metric, &value, err);
    if (rc == -ENOENT)
        return jm_fail(err, rc, "there is no trace of %.200s for job \"%.200s\"",
                       metric ? metric : "I/O", reading->job_id);
    return rc < 0 ? rc : jm_answer_json(value, body, err);
}

static void get_period(struct jm_request *request)
{
    static const struct jm_archive_route route = {.answer = answer};
    const char *metric = jm_request_query(request, "metric");
    struct question question;
    if (metric && strlen(metric) >= sizeof question.metric) {
        jm_reply_error(request, 400, "give ?metric=NAME, with a name that .../series lists");
        return;
    }
    jm_copy_text(question.metric, sizeof question.metric, metric ? metric : "");
    jm_answer_from_archive(request, request->params[0], &route, &question, sizeof question);
}

/* clang-format off */
#define NUMBER "{\"type\":\"number\"}"
const struct jm_route jm_routes_period[] = {
    {JM_GET, "/api/v1/jobs/{id}/period", JM_ACCESS_READ, get_period,
     "The dominant period of one of a job's series, and its phases",
     "\"parameters\":[" JM_OPENAPI_QUERY("metric", "string", "As for trace; by default, its I/O") "],"
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "As jobmeter period --json prints it", JM_OPENAPI_JSON(
         "{\"type\":\"object\",\"required\":[\"periodic\",\"period_seconds\",\"confidence\",\"phases\"],"
         "\"properties\":{\"periodic\":{\"type\":\"boolean\"},"
         "\"period_seconds\":{\"description\":\"A number, or null if it is not periodic\"},"
         "\"confidence\":" NUMBER ",\"reason\":{\"type\":\"string\"},\"metric\":{\"type\":\"string\"},"
         "\"start_time\":" NUMBER ",\"end_time\":" NUMBER ",\"next_phase_time\":" NUMBER ","
         "\"phases\":{\"type\":\"array\",\"items\":{\"type\":\"array\",\"items\":" NUMBER "},"
         "\"description\":\"Pairs of a start and an end, in Unix seconds\"}}}")) ","
     JM_OPENAPI_ERROR(400, "The metric's name is too long") ","
     JM_OPENAPI_ARCHIVE_ERRORS "}"},
    {0},
};
/* clang-format on */
