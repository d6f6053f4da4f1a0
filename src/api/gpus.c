/* This node's GPUs, their processes and their Xids. */
#include "agent/daemon/gpus.h"

#include "api/api.h"
#include "formats/json.h"
#include "formats/xid.h"

static void list_gpus(struct jm_request *request)
{
    struct jm_gpus *gpus = ((struct jm_daemon *)request->context)->gpus;
    const struct jm_gpu_sample *sample = jm_gpus_sample(gpus);
    const struct jm_gpu_board *board = jm_gpus_board(gpus);
    struct json_object *value = json_object_new_object(), *list = jm_json_put_array(value, "gpus");
    for (size_t i = 0; sample && i < sample->head.gpu_count; i++)
        jm_gpus_put_gpu(gpus, sample, i, jm_json_put_object(list, NULL));
    list = jm_json_put_array(value, "xids");
    for (size_t i = 0; i < board->event_count; i++) {
        struct json_object *xid = jm_json_put_object(list, NULL);
        jm_json_put_text(xid, "uuid", board->events[i].uuid);
        jm_xid_put(xid, board->events[i].code, board->events[i].time);
    }
    jm_json_put_text(value, "driver", sample && *sample->head.driver ? sample->head.driver : NULL);
    jm_json_put_text(value, "cuda", sample && *sample->head.cuda ? sample->head.cuda : NULL);
    jm_json_put_text(value, "trouble", jm_gpus_trouble(gpus));
    jm_reply_json(request, 200, value);
}

const struct jm_route jm_routes_gpus[] = {
    {JM_GET, "/api/v1/gpus", JM_ACCESS_READ, list_gpus,
     "This node's GPUs, their processes and their latest Xids",
     "\"responses\":{" JM_OPENAPI_REPLY(200,
                                        "`gpus` and `xids`; `trouble` says why they cannot be read",
                                        JM_OPENAPI_JSON("{\"type\":\"object\"}")) "}"},
    {0},
};
