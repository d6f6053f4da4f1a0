#include <stdlib.h>
#include <string.h>

#include "agent/daemon/alerts.h"
#include "api/api.h"
#include "api/query.h"

struct answer {
    struct jm_request *request;
    struct jm_buffer body;
};

static bool is_wanted(const struct jm_request *request, struct json_object *problem)
{
    static const char *const filters[] = {"state", "job", "name", NULL};
    for (const char *const *key = filters; *key; key++) {
        const char *wanted = jm_request_query(request, *key);
        if (wanted && strcmp(wanted, jm_json_text_or(problem, *key, "")) != 0)
            return false;
    }
    return true;
}

static void on_saved(void *context, int code, const char *why)
{
    (void)code, (void)why; /* A full disk is no reason to hide problems. */
    struct answer *answer = context;
    jm_reply(answer->request, 200, "application/json", &answer->body);
    free(answer);
}

static void list_problems(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    const char *state = jm_request_query(request, "state");
    if (state && strcmp(state, "open") != 0 && strcmp(state, "closed") != 0) {
        jm_reply_error(request, 400, "state must be open or closed");
        return;
    }
    size_t limit;
    if (!jm_query_limit_or_reply(request, &limit))
        return;
    struct answer *answer = calloc(1, sizeof *answer);
    if (!answer) {
        jm_reply_error(request, 500, "out of memory");
        return;
    }
    const struct jm_problems *problems = jm_alerts_problems(daemon->alerts);
    struct json_object *root = json_object_new_object();
    struct json_object *list = jm_json_put_array(root, "problems");
    for (size_t i = 0; i < problems->count; i++)
        if (is_wanted(request, problems->items[i]->value))
            jm_json_put(list, NULL, json_object_get(problems->items[i]->value));
    jm_sort_problems(list);
    size_t count = jm_json_length(list);
    if (count > limit) {
        json_object_array_del_idx(list, limit, count - limit);
        jm_json_put_number(root, "left_out", (double)(count - limit));
    }
    answer->request = request;
    jm_json_write(root, &answer->body);
    json_object_put(root);
    /* So a problem that anyone has seen keeps its id and its start through a crash. */
    jm_alerts_when_saved(daemon->alerts, on_saved, answer);
}

/* clang-format off */
#define TEXT(name) "\"" name "\":{\"type\":\"string\"},"
#define NUMBER(name) "\"" name "\":{\"type\":\"number\"},"
#define PROBLEM                                                                               \
    "{\"type\":\"object\",\"required\":[\"id\",\"name\",\"state\",\"start_time\",\"findings\"]," \
    "\"properties\":{"                                                                        \
        NUMBER("id") TEXT("name") NUMBER("start_time") NUMBER("end_time") TEXT("end_reason")  \
        TEXT("severity") TEXT("node") TEXT("scope") TEXT("job") TEXT("series")                \
        TEXT("probe") TEXT("url") NUMBER("baseline_seconds") NUMBER("threshold_seconds")      \
        "\"chain\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}},"                    \
        TEXT("condition") NUMBER("value") TEXT("summary")                                     \
        "\"state\":{\"type\":\"string\",\"enum\":[\"open\",\"closed\"]},"                     \
        "\"findings\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}}}"

const struct jm_route jm_routes_problems[] = {
    {JM_GET, "/api/v1/problems", JM_ACCESS_READ, list_problems,
     "List problems: the open ones first, then the newest",
     "\"parameters\":["
         JM_OPENAPI_QUERY("state", "string", "Only those that are open, or closed") ","
         JM_OPENAPI_QUERY("job", "string", "Only this job's") ","
         JM_OPENAPI_QUERY("name", "string", "Only those of this name") ","
         JM_OPENAPI_QUERY("limit", "integer", "At most so many; `left_out` counts the rest") "],"
     "\"responses\":{"
         JM_OPENAPI_REPLY(200, "The problems", JM_OPENAPI_JSON(
             "{\"type\":\"object\",\"required\":[\"problems\"],"
             "\"properties\":{\"problems\":{\"type\":\"array\",\"items\":" PROBLEM "}}}")) ","
         JM_OPENAPI_ERROR(400, "A bad parameter") "}"},
    {0},
};
/* clang-format on */
