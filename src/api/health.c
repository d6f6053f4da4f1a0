#include "agent/daemon/kubernetes.h"
#include "api/api.h"

static void answer(struct jm_request *request)
{
    jm_reply_text(request, 200, "OK");
}

/* The listener starts last, so a daemon that answers is otherwise ready. */
static void answer_ready(struct jm_request *request)
{
    const struct jm_kubernetes *watcher = ((struct jm_daemon *)request->context)->kubernetes;
    if (watcher && jm_kubernetes_is_starting(watcher))
        jm_reply_text(request, 503, "listing the Kubernetes cluster");
    else
        answer(request);
}

#define YES JM_OPENAPI_REPLY(200, "It is", JM_OPENAPI_TEXT)
#define NOT_YET JM_OPENAPI_REPLY(503, "It has yet to list its Kubernetes cluster", JM_OPENAPI_TEXT)

const struct jm_route jm_routes_health[] = {
    {JM_GET, "/-/healthy", JM_ACCESS_OPEN, answer, "Whether the daemon is alive",
     "\"responses\":{" YES "}"},
    {JM_GET, "/-/ready", JM_ACCESS_OPEN, answer_ready, "Whether the daemon takes requests",
     "\"responses\":{" YES "," NOT_YET "}"},
    {0},
};
