/* The list of jobs. */
#include <errno.h>
#include <string.h>

#include "agent/daemon/catalogue.h"
#include "api/api.h"
#include "base/array.h"
#include "formats/quantity.h"
#include "formats/timestamp.h"

#define PAGE_JOBS 100

/* A form sends its empty fields too. */
static const char *given(const struct jm_request *request, const char *name)
{
    const char *text = jm_request_query(request, name);
    return text && *text ? text : NULL;
}

static int read_number(const struct jm_request *request, const char *name,
                       int (*parse)(const char *, double *, struct jm_error *), double *out,
                       struct jm_error *err)
{
    struct jm_error why;
    const char *text = given(request, name);
    return text && parse(text, out, &why) < 0 ? jm_fail(err, -EINVAL, "%s: %s", name, why.message)
                                              : 0;
}

static bool is_state(const char *text)
{
    static const char *const states[] = {"running", "finished", "completed", "failed", "killed"};
    for (size_t i = 0; i < JM_COUNT(states); i++)
        if (strcmp(text, states[i]) == 0)
            return true;
    return false;
}

static int read_filter(const struct jm_request *request, struct jm_job_filter *filter,
                       struct jm_error *err)
{
    *filter = (struct jm_job_filter){
        .command = given(request, "command"),
        .user = given(request, "user"),
        .state = given(request, "state"),
        .after = given(request, "after"),
    };
    double limit = PAGE_JOBS;
    if (read_number(request, "from", jm_timestamp_parse, &filter->from, err) < 0 ||
        read_number(request, "to", jm_timestamp_parse, &filter->to, err) < 0 ||
        read_number(request, "limit", jm_count_parse, &limit, err) < 0)
        return -EINVAL;
    if (limit < 1)
        return jm_fail(err, -EINVAL, "limit: give 1 or more");
    if (filter->state && !is_state(filter->state))
        return jm_fail(err, -EINVAL, "state: give running, finished, completed, failed or killed");
    filter->limit = limit < JM_PAGE_JOBS_MAX ? (size_t)limit : JM_PAGE_JOBS_MAX;
    return 0;
}

static void on_listed(void *context, int code, struct json_object *page, const char *why)
{
    if (code < 0)
        jm_reply_error(context, code == -EINVAL ? 400 : 503, "%s", why);
    else
        jm_reply_json(context, 200, page);
}

static void list_jobs(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    struct jm_job_filter filter;
    struct jm_error err;
    if (read_filter(request, &filter, &err) < 0)
        jm_reply_error(request, 400, "%s", err.message);
    else if (jm_catalogue_list(daemon->catalogue, &filter, on_listed, request) < 0)
        jm_reply_error(request, 503, "too many requests wait for the list of jobs; try again");
}

/* clang-format off */
#define LIST_OPERATION \
    "\"parameters\":[" \
        JM_OPENAPI_QUERY("command", "string", "A part of the command") "," \
        JM_OPENAPI_QUERY("user", "string", "The user's name") "," \
        JM_OPENAPI_QUERY("state", "string", "running, finished, completed, failed or killed") "," \
        JM_OPENAPI_QUERY("from", "string", "Jobs that had not ended by this time") "," \
        JM_OPENAPI_QUERY("to", "string", "Jobs that had started by this time") "," \
        JM_OPENAPI_QUERY("limit", "integer", "Jobs on a page: 100 by default, at most 1000") "," \
        JM_OPENAPI_QUERY("after", "string", "The `next` of the page before") "]," \
    "\"responses\":{" \
        JM_OPENAPI_REPLY(200, "A page; the last has no `next`", JM_OPENAPI_JSON( \
            "{\"type\":\"object\",\"required\":[\"jobs\"],\"properties\":{" \
            "\"jobs\":{\"type\":\"array\",\"items\":{\"$ref\":\"#/components/schemas/Job\"}}," \
            "\"next\":{\"type\":\"string\"}}}")) "," \
        JM_OPENAPI_ERROR(400, "A parameter is wrong") "," \
        JM_OPENAPI_ERROR(503, "The archive cannot be read now") "}"
/* clang-format on */

const struct jm_route jm_routes_jobs[] = {
    {JM_GET, "/api/v1/jobs", JM_ACCESS_READ, list_jobs, "Running and finished jobs, newest first",
     LIST_OPERATION},
    {0},
};
