#include "api/api.h"

/* The listener starts last, so a daemon that answers is ready. */
static void answer(struct jm_request *request)
{
    jm_reply_text(request, 200, "OK");
}

#define YES JM_OPENAPI_REPLY(200, "It is", JM_OPENAPI_TEXT)

const struct jm_route jm_routes_health[] = {
    {JM_GET, "/-/healthy", JM_ACCESS_OPEN, answer, "Whether the daemon is alive",
     "\"responses\":{" YES "}"},
    {JM_GET, "/-/ready", JM_ACCESS_OPEN, answer, "Whether the daemon takes requests",
     "\"responses\":{" YES "}"},
    {0},
};
