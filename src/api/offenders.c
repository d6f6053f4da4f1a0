/* The hosts to which jobs lost time. */
#include "report/offenders.h"

#include <math.h>

#include "api/reading.h"
#include "base/clock.h"
#include "formats/duration.h"

/* Well within the time that a reading of the archive is given. */
#define PATIENCE_SECONDS 3.0

static int answer(const struct jm_job_reading *reading, const void *arguments,
                  struct jm_buffer *body, struct jm_error *err)
{
    const double *since_seconds = arguments;
    struct json_object *value = NULL;
    int rc = jm_report_offenders(reading->state_dir, jm_unix_seconds(), *since_seconds,
                                 PATIENCE_SECONDS, &value, err);
    return rc < 0 ? rc : jm_answer_json(value, body, err);
}

static void get_offenders(struct jm_request *request)
{
    const char *since = jm_request_query(request, "since");
    double seconds = NAN;
    struct jm_error err;
    if (since && since[0] && jm_duration_parse(since, &seconds, &err) < 0)
        jm_reply_error(request, 400, "since: %s", err.message);
    else
        jm_answer_from_archive(request, NULL, &(struct jm_archive_route){.answer = answer},
                               &seconds, sizeof seconds);
}

/* clang-format off */
#define NUMBER(name) "\"" name "\":{\"type\":\"number\"},"
#define NAMES "{\"type\":\"array\",\"items\":{\"type\":\"string\"}}"

const struct jm_route jm_routes_offenders[] = {
    {JM_GET, "/api/v1/offenders", JM_ACCESS_READ, get_offenders, "Hosts, by the lost time traced to them",
     "\"parameters\":["
     JM_OPENAPI_QUERY("since", "string", "Only jobs that ran this lately: 90s, 1h or 7d") "],"
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "The worst first, for its use", JM_OPENAPI_JSON(
         "{\"type\":\"object\",\"required\":[\"jobs\",\"hosts\",\"exclude\"],\"properties\":{"
         NUMBER("jobs") NUMBER("unread_jobs") "\"exclude\":" NAMES ","
         "\"hosts\":{\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{"
         "\"name\":{\"type\":\"string\"}," NUMBER("lost_seconds") NUMBER("used_seconds")
         NUMBER("lost_share") NUMBER("jobs") NUMBER("affected_jobs") "\"job_ids\":" NAMES ","
         "\"causes\":{\"type\":\"object\",\"additionalProperties\":{\"type\":\"number\"}}}}}}}")) ","
     JM_OPENAPI_ERROR(400, "A parameter is wrong") ","
     JM_OPENAPI_ERROR(503, "The archive is busy, or does not answer") "}"},
    {0},
};
/* clang-format on */
