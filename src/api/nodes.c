/* The nodes that this daemon knows of. */
#include "agent/daemon/tree/nodes.h"

#include <string.h>

#include "api/api.h"
#include "api/query.h"

static void get_nodes(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const char *state = jm_query_text(request, "state");
    struct jm_node_choice choice = {.name = jm_query_text(request, "name"),
                                    .part_of_name = jm_query_text(request, "q"),
                                    .only_up = state && strcmp(state, "up") == 0,
                                    .only_down = state && strcmp(state, "down") == 0};
    if (state && !choice.only_up && !choice.only_down) {
        jm_reply_error(request, 400, "state must be up or down");
        return;
    }
    if (!jm_query_limit_or_reply(request, &choice.limit))
        return;
    bool chooses = state || choice.limit < SIZE_MAX || choice.name || choice.part_of_name;
    jm_reply_json(request, 200, jm_nodes_json(daemon->tree, chooses ? &choice : NULL));
}

/* clang-format off */
#define NUMBER(name) "\"" name "\":{\"type\":\"number\"}"

const struct jm_route jm_routes_nodes[] = {
    {JM_GET, "/api/v1/nodes", JM_ACCESS_READ, get_nodes, "The nodes",
     "\"parameters\":["
     JM_OPENAPI_QUERY("name", "string", "Only this member") ","
     JM_OPENAPI_QUERY("q", "string", "Only members with this in their name") ","
     JM_OPENAPI_QUERY("state", "string", "Only members that are up, or down") ","
     JM_OPENAPI_QUERY("limit", "integer", "At most so many nodes") "],"
     "\"responses\":{"
     JM_OPENAPI_ERROR(400, "A bad parameter") ","
     JM_OPENAPI_REPLY(200, "This daemon's own, and on a root all of its tree", JM_OPENAPI_JSON(
         "{\"type\":\"object\",\"required\":[\"nodes\"],\"properties\":{\"nodes\":{"
         "\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{"
         "\"name\":{\"type\":\"string\"},"
         "\"parent\":{\"description\":\"A node's name, or null for the root\"},"
         "\"up\":{\"type\":\"boolean\"},"
         "\"stale\":{\"type\":\"boolean\",\"description\":\"Its figures are its last\"},"
         "\"url\":{\"type\":\"string\"}," NUMBER("last_seen") "," NUMBER("cpu_busy_ratio") ","
         NUMBER("memory_available_bytes") "," NUMBER("memory_size_bytes") "," NUMBER("load1") ","
         NUMBER("running_jobs") "}}}," NUMBER("total") "," NUMBER("up") "," NUMBER("left_out") ","
         "\"root_url\":{\"type\":\"string\",\"description\":\"On a member\"}}}")) "}"},
    {0},
};
/* clang-format on */
