/* The nodes that this daemon knows of. */
#include "api/api.h"
#include "base/clock.h"
#include "formats/json.h"

static void get_nodes(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    struct json_object *value = json_object_new_object();
    struct json_object *node = jm_json_put_object(jm_json_put_array(value, "nodes"), NULL);
    jm_json_put_text(node, "name", daemon->name);
    if (node)
        json_object_object_add(node, "parent", NULL);
    jm_json_put(node, "up", json_object_new_boolean(true));
    jm_json_put_seconds(node, "last_seen", jm_unix_seconds());
    jm_reply_json(request, 200, value);
}

/* clang-format off */
const struct jm_route jm_routes_nodes[] = {
    {JM_GET, "/api/v1/nodes", JM_ACCESS_READ, get_nodes, "The nodes",
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "This daemon's own", JM_OPENAPI_JSON(
         "{\"type\":\"object\",\"required\":[\"nodes\"],\"properties\":{\"nodes\":{"
         "\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{"
         "\"name\":{\"type\":\"string\"},"
         "\"parent\":{\"description\":\"A node's name, or null for the root\"},"
         "\"up\":{\"type\":\"boolean\"},\"last_seen\":{\"type\":\"number\"}}}}}}")) "}"},
    {0},
};
/* clang-format on */
