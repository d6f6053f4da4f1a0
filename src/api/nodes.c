/* The nodes that this daemon knows of. */
#include "agent/daemon/tree/nodes.h"
#include "api/api.h"

static void get_nodes(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    jm_reply_json(request, 200, jm_nodes_json(daemon->tree));
}

/* clang-format off */
#define NUMBER(name) "\"" name "\":{\"type\":\"number\"}"

const struct jm_route jm_routes_nodes[] = {
    {JM_GET, "/api/v1/nodes", JM_ACCESS_READ, get_nodes, "The nodes",
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "This daemon's own, and on a root all of its tree", JM_OPENAPI_JSON(
         "{\"type\":\"object\",\"required\":[\"nodes\"],\"properties\":{\"nodes\":{"
         "\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{"
         "\"name\":{\"type\":\"string\"},"
         "\"parent\":{\"description\":\"A node's name, or null for the root\"},"
         "\"up\":{\"type\":\"boolean\"},"
         "\"stale\":{\"type\":\"boolean\",\"description\":\"Its figures are its last\"},"
         "\"url\":{\"type\":\"string\"}," NUMBER("last_seen") "," NUMBER("cpu_busy_ratio") ","
         NUMBER("memory_available_bytes") "," NUMBER("memory_size_bytes") "," NUMBER("load1") ","
         NUMBER("running_jobs") "}}},"
         "\"root_url\":{\"type\":\"string\",\"description\":\"On a member\"}}}")) "}"},
    {0},
};
/* clang-format on */
