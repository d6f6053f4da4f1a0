/* The OpenAPI description, made from the same lists that route requests. */
#include <string.h>

#include "api/api.h"
#include "base/array.h"
#include "formats/json.h"

/* clang-format off */
#define MEMBER(name, type) "\"" name "\":{\"type\":\"" type "\"}"
#define TEXTS(name) "\"" name "\":{\"type\":\"array\",\"items\":{\"type\":\"string\"}}"
static const char frame[] =
    "{\"openapi\":\"3.0.3\","
    "\"info\":{\"title\":\"jobmeter\",\"version\":\"" JM_VERSION "\","
        "\"description\":\"Times are Unix seconds. A member with nothing to say is left out.\"},"
    "\"security\":[{\"bearer\":[]},{\"basic\":[]},{}],"
    "\"components\":{"
        "\"securitySchemes\":{"
            "\"bearer\":{\"type\":\"http\",\"scheme\":\"bearer\"},"
            "\"basic\":{\"type\":\"http\",\"scheme\":\"basic\","
                "\"description\":\"The token is the password\"}},"
        "\"schemas\":{"
            "\"Error\":{\"type\":\"object\",\"required\":[\"error\"],"
                "\"properties\":{" MEMBER("error", "string") "}},"
            "\"Job\":{\"type\":\"object\",\"required\":[\"id\"],\"properties\":{"
                MEMBER("id", "string") "," MEMBER("command", "string") ","
                MEMBER("user", "string") ","
                "\"state\":{\"type\":\"string\","
                    "\"enum\":[\"running\",\"completed\",\"failed\",\"killed\"]},"
                MEMBER("exit_code", "integer") "," MEMBER("start_time", "number") ","
                MEMBER("end_time", "number") "," MEMBER("attempts", "integer") ","
                MEMBER("size", "integer") "," TEXTS("hosts") "," TEXTS("missing_hosts") ","
                MEMBER("partition", "string") "," MEMBER("cluster", "string") ","
                MEMBER("goodput_percent", "number") "," MEMBER("lost_seconds", "number") ","
                MEMBER("top_finding", "object") "," MEMBER("run_dir", "string") "}}}}}";
/* clang-format on */

static const struct {
    enum jm_method method;
    const char *name;
} methods[] = {{JM_GET, "get"}, {JM_POST, "post"}, {JM_PUT, "put"}, {JM_DELETE, "delete"}};

/* OpenAPI has no {name...}, so that is written as {name}. */
static void add_path(struct jm_buffer *path, const char *pattern)
{
    const char *dots = strstr(pattern, "...}");
    jm_buffer_append(path, pattern, dots ? (size_t)(dots - pattern) : strlen(pattern));
    jm_buffer_add(path, dots ? "}" : "");
}

static void put_path_parameters(struct json_object *item, const char *path)
{
    struct json_object *parameters = jm_json_put_array(item, "parameters");
    for (const char *at = path; (at = strchr(at, '{')); at++) {
        struct json_object *parameter = jm_json_put_object(parameters, NULL);
        jm_json_put(parameter, "name",
                    json_object_new_string_len(at + 1, (int)strcspn(at + 1, "}")));
        jm_json_put_text(parameter, "in", "path");
        jm_json_put(parameter, "required", json_object_new_boolean(true));
        jm_json_put_text(jm_json_put_object(parameter, "schema"), "type", "string");
    }
    jm_json_drop_if_empty(item, "parameters");
}

static bool put_operation(struct json_object *item, const char *method,
                          const struct jm_route *route)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text, "{%s}", route->openapi ? route->openapi : "");
    struct json_object *operation =
        jm_json_put(item, method, json_tokener_parse(jm_buffer_text(&text)));
    jm_buffer_free(&text);
    jm_json_put_text(operation, "summary", route->summary);
    if (route->access == JM_ACCESS_OPEN)
        jm_json_put_array(operation, "security");
    return operation;
}

static bool put_route(struct json_object *paths, const struct jm_route *route)
{
    struct jm_buffer path = {0};
    add_path(&path, route->pattern);
    struct json_object *item = jm_json_get(paths, jm_buffer_text(&path));
    if (!item) {
        item = jm_json_put_object(paths, jm_buffer_text(&path));
        put_path_parameters(item, jm_buffer_text(&path));
    }
    bool whole = jm_buffer_status(&path) == 0;
    jm_buffer_free(&path);
    for (size_t i = 0; i < JM_COUNT(methods) && whole; i++)
        if (route->methods & methods[i].method && !jm_json_get(item, methods[i].name))
            whole = put_operation(item, methods[i].name, route);
    return whole;
}

static void describe_api(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    struct json_object *document = json_tokener_parse(frame);
    struct json_object *paths = jm_json_put_object(document, "paths");
    for (const struct jm_route *const *list = daemon->routes; *list; list++) {
        for (const struct jm_route *route = *list; route->pattern; route++) {
            if (!put_route(paths, route)) {
                json_object_put(document);
                jm_json_status();
                jm_reply_error(request, 500, "cannot describe %s", route->pattern);
                return;
            }
        }
    }
    jm_reply_json(request, 200, document);
}

const struct jm_route jm_routes_openapi[] = {
    {JM_GET, "/api/v1/openapi.json", JM_ACCESS_READ, describe_api, "This description",
     "\"responses\":{" JM_OPENAPI_REPLY(200, "OpenAPI 3.0",
                                        JM_OPENAPI_JSON("{\"type\":\"object\"}")) "}"},
    {0},
};
