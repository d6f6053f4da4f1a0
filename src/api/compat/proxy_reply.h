/* The Metric Proxy's arguments and reply shapes. */
#ifndef JM_API_COMPAT_PROXY_REPLY_H
#define JM_API_COMPAT_PROXY_REPLY_H

#include "api/reading.h"
#include "formats/json.h"

/* {"operation": text, "success": ...}. A refusal keeps only the statuses of a limit or of the
 * daemon's own trouble, and is otherwise the proxy's 400. */
void jm_proxy_acknowledge(struct jm_request *request, const char *text);
void jm_proxy_refuse(struct jm_request *request, int status, const char *text);

/* Runs `handle` with the JSON object of a POST, or NULL for any other method. */
void jm_proxy_with_body(struct jm_request *request,
                        void (*handle)(struct jm_request *request, struct json_object *body));

/* From the body, if there is one, else from the query; NULL if absent. The second then refuses the
 * request, as it does for one that is empty. */
const char *jm_proxy_argument(struct jm_request *request, struct json_object *body,
                              const char *name);
const char *jm_proxy_required(struct jm_request *request, struct json_object *body,
                              const char *name);

/* `job` is a report's member by that name. `key` is as for jm_json_put(). */
struct json_object *jm_proxy_put_desc(struct json_object *parent, const char *key,
                                      struct json_object *job);

/* Such a `job` for `main` or the node's view. Release it. */
struct json_object *jm_proxy_view_outline(const char *node_name, bool of_node);

/* Fills `profile`. `series` has the proxy's names. */
void jm_proxy_put_profile(struct json_object *profile, struct json_object *job,
                          const struct jm_series_set *series, bool with_zeros);

/* Pieces of `openapi`. */
#define JM_PROXY_OBJECT(members) "{\"type\":\"object\",\"properties\":{" members "}}"
#define JM_PROXY_MEMBER(name, type) "\"" name "\":{\"type\":\"" type "\"}"
#define JM_PROXY_LIST(items) "{\"type\":\"array\",\"items\":" items "}"
#define JM_PROXY_MAP(values) "{\"type\":\"object\",\"additionalProperties\":" values "}"
#define JM_PROXY_PAIRS JM_PROXY_LIST(JM_PROXY_LIST("{\"type\":\"number\"}"))
/* clang-format off */
#define JM_PROXY_ACK \
    JM_PROXY_OBJECT(JM_PROXY_MEMBER("operation", "string") "," JM_PROXY_MEMBER("success", "boolean"))
#define JM_PROXY_DESC JM_PROXY_OBJECT(                                                  \
    JM_PROXY_MEMBER("jobid", "string") "," JM_PROXY_MEMBER("command", "string") ","     \
    JM_PROXY_MEMBER("size", "integer") "," JM_PROXY_MEMBER("nodelist", "string") ","    \
    JM_PROXY_MEMBER("partition", "string") "," JM_PROXY_MEMBER("cluster", "string") "," \
    JM_PROXY_MEMBER("run_dir", "string") "," JM_PROXY_MEMBER("start_time", "integer") "," \
    JM_PROXY_MEMBER("end_time", "integer"))
#define JM_PROXY_REPLIES(description, schema)                                      \
    "\"responses\":{" JM_OPENAPI_REPLY(200, description, JM_OPENAPI_JSON(schema)) "," \
    JM_OPENAPI_REPLY(400, "Why it failed", JM_OPENAPI_JSON(JM_PROXY_ACK)) "}"
/* clang-format on */
#define JM_PROXY_QUERY(parameters) "\"parameters\":[" parameters "],"
#define JM_PROXY_BODY(members) "\"requestBody\":{" JM_OPENAPI_JSON(JM_PROXY_OBJECT(members)) "},"

#endif
