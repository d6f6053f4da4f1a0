/* What the daemon watches from outside: probes and scrapes; and its services, for others' probes.
 */
#include "agent/daemon/probes.h"

#include <stdlib.h>

#include "agent/daemon/scrapes.h"
#include "api/api.h"
#include "base/array.h"

static void list_probes(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    jm_reply_json(request, 200, jm_probes_json(daemon->probes));
}

static void put_scrape(void *list, const struct jm_scrape_state *state)
{
    struct json_object *value = jm_json_put_object(list, NULL);
    jm_json_put_text(value, "url", state->url);
    jm_json_put_seconds(value, "period_seconds", state->period_seconds);
    jm_json_put_seconds(value, "last_success_time", state->last_success_time);
    jm_json_put_text(value, "error", state->error);
}

static void list_scrapes(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    struct json_object *value = json_object_new_object();
    jm_scrapes_each(daemon->scrapes, put_scrape, jm_json_put_array(value, "scrapes"));
    jm_reply_json(request, 200, value);
}

static bool read_ports(const char *text, struct jm_look_order *order)
{
    while (text && *text) {
        char *end;
        long port = strtol(text, &end, 10);
        if (port < 1 || port > 65535 || (*end && *end != ',') ||
            order->port_count == JM_COUNT(order->ports))
            return false;
        order->ports[order->port_count++] = (int)port;
        text = end + (*end == ',');
    }
    return true;
}

static void on_looked(void *request, struct json_object *look)
{
    if (look)
        jm_reply_json(request, 200, look);
    else
        jm_reply_error(request, 500, "out of memory");
}

static void look_at_services(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    struct jm_look_order order = {.rivals = jm_request_query(request, "rivals") != NULL};
    if (!read_ports(jm_request_query(request, "ports"), &order))
        jm_reply_error(request, 400, "ports must be up to %d numbers from 1 to 65535, with commas",
                       JM_PROBE_PLACES_MAX);
    else if (!jm_look_start(jm_probes_looker(daemon->probes), &order, on_looked, request))
        jm_reply_error(request, 503, "too many requests are waiting for /proc");
}

/* clang-format off */
#define TEXT(name) "\"" name "\":{\"type\":\"string\"}"
#define NUMBER(name) "\"" name "\":{\"type\":\"number\"}"
#define LIST_OF(name, properties)                                                              \
    JM_OPENAPI_JSON("{\"type\":\"object\",\"required\":[\"" name "\"],\"properties\":{\"" name \
                    "\":{\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{"   \
                    properties "}}}}}")

const struct jm_route jm_routes_probes[] = {
    {JM_GET, "/api/v1/probes", JM_ACCESS_READ, list_probes,
     "The probes, their latest checks and the services behind them",
     "\"responses\":{" JM_OPENAPI_REPLY(200, "In the config's order", LIST_OF("probes",
         TEXT("name") "," TEXT("kind") "," TEXT("url") "," TEXT("error") ","
         "\"state\":{\"type\":\"string\",\"enum\":[\"learning\",\"ok\",\"slow\",\"failing\"]},"
         NUMBER("interval_seconds") "," NUMBER("checks") "," NUMBER("failures") ","
         NUMBER("last_success_time") "," NUMBER("duration_seconds") "," NUMBER("status") ","
         NUMBER("baseline_seconds") "," NUMBER("threshold_seconds") "," NUMBER("problem") ","
         "\"behind\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}},"
         "\"points\":{\"type\":\"array\",\"items\":{\"type\":\"array\",\"items\":{}},"
         "\"description\":\"Pairs of a time and seconds, which are null for a failure\"}")) "}"},
    {JM_GET, "/api/v1/scrapes", JM_ACCESS_READ, list_scrapes,
     "The exporters that this node scrapes, and their last success",
     "\"responses\":{" JM_OPENAPI_REPLY(200, "One with an `error` failed last time",
         LIST_OF("scrapes", TEXT("url") "," NUMBER("period_seconds") ","
                 NUMBER("last_success_time") "," TEXT("error"))) "}"},
    {JM_GET, "/api/v1/services", JM_ACCESS_READ, look_at_services,
     "The processes that listen on some ports of this node, and its GPUs",
     "\"parameters\":["
         JM_OPENAPI_QUERY("ports", "string", "Up to 32, with commas between") ","
         JM_OPENAPI_QUERY("rivals", "string", "If present, find who takes their CPU time") "],"
     "\"responses\":{"
         JM_OPENAPI_REPLY(200, "`services` and `gpus`", LIST_OF("services",
             NUMBER("port") "," NUMBER("pid") "," TEXT("name") "," TEXT("trouble"))) ","
         JM_OPENAPI_ERROR(400, "A port is wrong") ","
         JM_OPENAPI_ERROR(503, "Too many are waiting") "}"},
    {0},
};
/* clang-format on */
