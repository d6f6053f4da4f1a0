/* What daemons post to each other. */
#include "agent/daemon/tree.h"
#include "api/api.h"

static void receive(struct jm_request *request, enum jm_tree_channel channel)
{
    jm_tree_receive(((struct jm_daemon *)request->context)->tree, channel, request);
}

static void post_sums(struct jm_request *request)
{
    receive(request, JM_TREE_SUMS);
}

static void post_notes(struct jm_request *request)
{
    receive(request, JM_TREE_NOTES);
}

static void post_join(struct jm_request *request)
{
    receive(request, JM_TREE_JOIN);
}

/* clang-format off */
#define MESSAGE \
    JM_OPENAPI_CONTENT("application/vnd.jobmeter.tree", "{\"type\":\"string\",\"format\":\"binary\"}")
#define EXCHANGE(answer, others) \
    "\"requestBody\":{" MESSAGE "},\"responses\":{" JM_OPENAPI_REPLY(200, answer, MESSAGE) "," \
    JM_OPENAPI_ERROR(400, "The message is damaged, or of another version") "," \
    JM_OPENAPI_ERROR(413, "It is too large") "," others "}"
#define BATCH \
    EXCHANGE("The root's verdict", JM_OPENAPI_ERROR(409, "The sender must join again") "," \
                                   JM_OPENAPI_ERROR(503, "Too much waits here"))

const struct jm_route jm_routes_tree[] = {
    {JM_POST, "/api/v1/tree/sums", JM_ACCESS_ADMIN, post_sums,
     "Between daemons: the increases of a subtree", BATCH},
    {JM_POST, "/api/v1/tree/notes", JM_ACCESS_ADMIN, post_notes,
     "Between daemons: what a subtree says of its nodes and jobs", BATCH},
    {JM_POST, "/api/v1/tree/join", JM_ACCESS_ADMIN, post_join,
     "Between daemons: ask the root for a parent",
     EXCHANGE("The parent", JM_OPENAPI_ERROR(409, "Another node has that name") ","
                            JM_OPENAPI_ERROR(421, "This is a member; root is its root's URL"))},
    {0},
};
/* clang-format on */
