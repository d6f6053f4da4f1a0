/* The daemon's routes. Each name is a file that defines the list jm_routes_NAME. */
#ifndef JM_API_API_H
#define JM_API_API_H

#include "agent/daemon/daemon.h"
#include "net/server.h"

/* The busiest first. */
#define JM_ROUTE_FILES(X) \
    X(push)               \
    X(tree)               \
    X(metrics)            \
    X(health)             \
    X(jobs)               \
    X(job)                \
    X(traces)             \
    X(period)             \
    X(events)             \
    X(nodes)              \
    X(offenders)          \
    X(gpus)               \
    X(kubernetes)         \
    X(problems)           \
    X(scaling)            \
    X(rules)              \
    X(probes)             \
    X(openapi)            \
    X(web)                \
    X(pushgateway)        \
    X(proxy_values)       \
    X(proxy_jobs)         \
    X(proxy_traces)       \
    X(proxy_models)       \
    X(proxy_tree)         \
    X(proxy_alarms)

#define X(name) extern const struct jm_route jm_routes_##name[];
JM_ROUTE_FILES(X)
#undef X

/* Every list; ends with NULL. */
extern const struct jm_route *const jm_api_routes[];

/* Pieces of a route's `openapi`. A schema is JSON. */
#define JM_OPENAPI_QUERY(name, type, description)                                  \
    "{\"name\":\"" name "\",\"in\":\"query\",\"description\":\"" description "\"," \
    "\"schema\":{\"type\":\"" type "\"}}"
#define JM_OPENAPI_CONTENT(type, schema) "\"content\":{\"" type "\":{\"schema\":" schema "}}"
#define JM_OPENAPI_JSON(schema) JM_OPENAPI_CONTENT("application/json", schema)
#define JM_OPENAPI_TEXT JM_OPENAPI_CONTENT("text/plain", "{\"type\":\"string\"}")
#define JM_OPENAPI_REPLY(status, description, content) \
    "\"" #status "\":{\"description\":\"" description "\"," content "}"
#define JM_OPENAPI_EMPTY(status, description) \
    "\"" #status "\":{\"description\":\"" description "\"}"
#define JM_OPENAPI_ERROR(status, description) \
    JM_OPENAPI_REPLY(status, description,     \
                     JM_OPENAPI_JSON("{\"$ref\":\"#/components/schemas/Error\"}"))

#endif
