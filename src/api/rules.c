#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/alerts.h"
#include "api/api.h"

static void list_rules(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const struct jm_alert_engine *engine = jm_alerts_engine(daemon->alerts);
    struct json_object *root = json_object_new_object();
    struct json_object *list = jm_json_put_array(root, "rules");
    for (size_t i = 0; i < jm_alert_engine_rule_count(engine); i++)
        jm_json_put(list, NULL, jm_rule_json(jm_alert_engine_rule(engine, i)));
    jm_reply_json(request, 200, root);
}

static void refuse(struct jm_request *request, int code, const char *why)
{
    int status = code == -EEXIST || code == -EPERM ? 409
                 : code == -EDQUOT                 ? 429
                 : code == -ENOSPC                 ? 507
                                                   : 500;
    jm_reply_error(request, status, "%s", why);
}

struct addition {
    struct jm_request *request;
    struct json_object *rule;
};

static void on_added(void *context, int code, const char *why)
{
    struct addition *addition = context;
    if (code < 0) {
        refuse(addition->request, code, why);
        json_object_put(addition->rule);
    } else {
        jm_reply_json(addition->request, 201, addition->rule);
    }
    free(addition);
}

static void add_rule(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    struct json_object *body = NULL;
    struct jm_rule *rule = NULL;
    struct jm_error err = {"out of memory"};
    if (!jm_request_json_or_reply(request, &body))
        return;
    struct addition *addition = malloc(sizeof *addition);
    if (!addition || jm_rule_parse(body, JM_RULE_API, &rule, NULL, &err) < 0) {
        jm_reply_error(request, addition ? 400 : 500, "%s", err.message);
        free(addition);
    } else {
        *addition = (struct addition){request, jm_rule_json(rule)};
        jm_alerts_add_rule(daemon->alerts, rule, on_added, addition);
    }
    json_object_put(body);
}

static void on_removed(void *request, int code, const char *why)
{
    if (code < 0)
        refuse(request, code, why);
    else
        jm_reply(request, 204, NULL, NULL);
}

static bool is_meant(const struct jm_request *request, const struct jm_rule *rule)
{
    const char *scope = jm_request_query(request, "scope"), *job = jm_request_query(request, "job");
    const char *its_job = rule->job ? rule->job : rule->scope == JM_ALERT_MAIN ? "main" : "*";
    return strcmp(rule->name, request->params[0]) == 0 && (!job || strcmp(job, its_job) == 0) &&
           (!scope || strcmp(scope, jm_alert_scope_name(rule->scope)) == 0);
}

static void remove_rule(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    const struct jm_alert_engine *engine = jm_alerts_engine(daemon->alerts);
    size_t count = 0, index = 0;
    for (size_t i = 0; i < jm_alert_engine_rule_count(engine); i++) {
        if (is_meant(request, jm_alert_engine_rule(engine, i))) {
            count++;
            index = i;
        }
    }
    if (count == 0)
        jm_reply_error(request, 404, "there is no such rule: %.256s", request->params[0]);
    else if (count > 1)
        jm_reply_error(request, 409,
                       "%zu rules have that name; pick one with ?job= or ?scope=", count);
    else
        jm_alerts_remove_rule(daemon->alerts, index, on_removed, request);
}

/* clang-format off */
#define TYPED(name, type) "\"" name "\":{\"type\":\"" type "\"},"
#define RULE                                                                                   \
    "{\"type\":\"object\",\"required\":[\"name\",\"series\"],\"properties\":{"                 \
        TYPED("name", "string") TYPED("series", "string") TYPED("job", "string")               \
        TYPED("rate", "boolean") TYPED("above", "number") TYPED("below", "number")             \
        TYPED("equals", "number") TYPED("breaches", "integer") TYPED("samples", "integer")     \
        TYPED("clean", "integer") TYPED("summary", "string") TYPED("alarm", "boolean")         \
        TYPED("origin", "string")                                                              \
        "\"interval\":{\"oneOf\":[{\"type\":\"number\"},{\"type\":\"string\"}]},"              \
        "\"scope\":{\"type\":\"string\",\"enum\":[\"job\",\"main\",\"node\"]},"                \
        "\"severity\":{\"type\":\"string\",\"enum\":[\"info\",\"warning\",\"critical\"]}}}"

const struct jm_route jm_routes_rules[] = {
    {JM_GET, "/api/v1/rules", JM_ACCESS_READ, list_rules, "List the alert rules",
     "\"responses\":{"
         JM_OPENAPI_REPLY(200, "The rules", JM_OPENAPI_JSON(
             "{\"type\":\"object\",\"required\":[\"rules\"],"
             "\"properties\":{\"rules\":{\"type\":\"array\",\"items\":" RULE "}}}")) "}"},
    {JM_POST, "/api/v1/rules", JM_ACCESS_ADMIN, add_rule, "Add an alert rule",
     "\"requestBody\":{\"required\":true," JM_OPENAPI_JSON(RULE) "},"
     "\"responses\":{"
         JM_OPENAPI_REPLY(201, "It is on disk", JM_OPENAPI_JSON(RULE)) ","
         JM_OPENAPI_ERROR(400, "The rule has a mistake") ","
         JM_OPENAPI_ERROR(409, "Its name is taken") ","
         JM_OPENAPI_ERROR(429, "There are too many rules") ","
         JM_OPENAPI_ERROR(507, "The disk is full") "}"},
    {JM_DELETE, "/api/v1/rules/{name}", JM_ACCESS_ADMIN, remove_rule,
     "Remove an alert rule, and close its problems",
     "\"parameters\":["
         JM_OPENAPI_QUERY("job", "string", "Its job, if several rules have the name") ","
         JM_OPENAPI_QUERY("scope", "string", "Its scope, if several rules have the name") "],"
     "\"responses\":{"
         JM_OPENAPI_EMPTY(204, "It is gone") ","
         JM_OPENAPI_ERROR(404, "There is no such rule") ","
         JM_OPENAPI_ERROR(409, "It is in the config, or several have the name") "}"},
    {0},
};
/* clang-format on */
