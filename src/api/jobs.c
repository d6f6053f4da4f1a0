/* The list of jobs, and sums over it. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "agent/daemon/catalogue.h"
#include "api/api.h"
#include "api/query.h"
#include "base/array.h"
#include "base/clock.h"
#include "formats/quantity.h"
#include "formats/timestamp.h"

#define PAGE_JOBS 100
#define DAY_SECONDS 86400

static bool is_state(const char *text)
{
    static const char *const states[] = {"running", "finished", "completed", "failed", "killed"};
    for (size_t i = 0; i < JM_COUNT(states); i++)
        if (strcmp(text, states[i]) == 0)
            return true;
    return false;
}

static int read_order(const struct jm_request *request, struct jm_job_filter *filter,
                      struct jm_error *err)
{
    static const char *const keys[] = {[JM_BY_START_TIME] = "start_time",
                                       [JM_BY_DURATION] = "duration",
                                       [JM_BY_GOODPUT] = "goodput",
                                       [JM_BY_LOST] = "lost"};
    const char *sort = jm_query_text(request, "sort"), *order = jm_query_text(request, "order");
    while (sort && strcmp(sort, keys[filter->order]) != 0)
        if (++filter->order == JM_COUNT(keys))
            return jm_fail(err, -EINVAL, "sort: give start_time, duration, goodput or lost");
    filter->ascending = order && strcmp(order, "asc") == 0;
    return !order || filter->ascending || strcmp(order, "desc") == 0
               ? 0
               : jm_fail(err, -EINVAL, "order: give asc or desc");
}

static int read_filter(const struct jm_request *request, struct jm_job_filter *filter,
                       struct jm_error *err)
{
    *filter = (struct jm_job_filter){
        .search = jm_query_text(request, "q"),
        .exact_command = jm_query_text(request, "exact-command"),
        .command = jm_query_text(request, "command"),
        .user = jm_query_text(request, "user"),
        .state = jm_query_text(request, "state"),
        .after = jm_query_text(request, "after"),
    };
    double limit = PAGE_JOBS;
    if (jm_query_number(request, "from", jm_timestamp_parse, &filter->from, err) < 0 ||
        jm_query_number(request, "to", jm_timestamp_parse, &filter->to, err) < 0 ||
        jm_query_number(request, "limit", jm_count_parse, &limit, err) < 0 ||
        jm_query_number(request, "offset", jm_count_parse, &filter->offset, err) < 0 ||
        read_order(request, filter, err) < 0)
        return -EINVAL;
    if (limit < 1)
        return jm_fail(err, -EINVAL, "limit: give 1 or more");
    if (filter->state && !is_state(filter->state))
        return jm_fail(err, -EINVAL, "state: give running, finished, completed, failed or killed");
    filter->offset = fmin(filter->offset, 1e15);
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

static void ask(struct jm_request *request, jm_listing *listing, double from)
{
    struct jm_daemon *daemon = request->context;
    struct jm_job_filter filter;
    struct jm_error err;
    if (read_filter(request, &filter, &err) < 0) {
        jm_reply_error(request, 400, "%s", err.message);
        return;
    }
    filter.from = filter.from != 0 ? filter.from : from;
    if (jm_catalogue_list(daemon->catalogue, listing, &filter, on_listed, request) < 0)
        jm_reply_error(request, 503, "too many requests wait for the list of jobs; try again");
}

static void list_jobs(struct jm_request *request)
{
    ask(request, jm_list_jobs, 0);
}

static void list_commands(struct jm_request *request)
{
    ask(request, jm_list_commands, 0);
}

static void get_overview(struct jm_request *request)
{
    ask(request, jm_list_overview, jm_unix_seconds() - DAY_SECONDS);
}

/* clang-format off */
#define ERRORS \
    JM_OPENAPI_ERROR(400, "A parameter is wrong") "," \
    JM_OPENAPI_ERROR(503, "The archive cannot be read now")
#define OFFSET JM_OPENAPI_QUERY("offset", "integer", "How many to skip")

#define COMMANDS_OPERATION \
    "\"parameters\":[" JM_OPENAPI_QUERY("q", "string", "A part of the command, in any case") "," \
        JM_OPENAPI_QUERY("limit", "integer", "100 by default, at most 1000") "," OFFSET "]," \
    "\"responses\":{" \
        JM_OPENAPI_REPLY(200, "A page; the last has no `more`", JM_OPENAPI_JSON( \
            "{\"type\":\"object\",\"required\":[\"commands\"]}")) "," ERRORS "}"

#define OVERVIEW_OPERATION \
    "\"parameters\":[" JM_OPENAPI_QUERY("from", "string", "A day ago by default") "]," \
    "\"responses\":{" \
        JM_OPENAPI_REPLY(200, "Sums over the jobs that ran since then", JM_OPENAPI_JSON( \
            "{\"type\":\"object\",\"required\":[\"states\",\"lost_seconds\",\"costliest\"]}")) "," \
        ERRORS "}"

#define LIST_OPERATION \
    "\"parameters\":[" \
        JM_OPENAPI_QUERY("q", "string", "A part of the id, command or user, in any case") "," \
        JM_OPENAPI_QUERY("exact-command", "string", "The whole command") "," \
        JM_OPENAPI_QUERY("sort", "string", "start_time, duration, goodput or lost") "," \
        JM_OPENAPI_QUERY("order", "string", "desc or asc") "," OFFSET "," \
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
            "\"next\":{\"type\":\"string\"}}}")) "," ERRORS "}"
/* clang-format on */

const struct jm_route jm_routes_jobs[] = {
    {JM_GET, "/api/v1/jobs", JM_ACCESS_READ, list_jobs, "Running and finished jobs, newest first",
     LIST_OPERATION},
    {JM_GET, "/api/v1/commands", JM_ACCESS_READ, list_commands, "Runs grouped by command",
     COMMANDS_OPERATION},
    {JM_GET, "/api/v1/overview", JM_ACCESS_READ, get_overview,
     "Where the last day's lost time went", OVERVIEW_OPERATION},
    {0},
};
