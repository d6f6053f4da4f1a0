/* This node's GPUs, their processes and their Xids. */
#include "agent/daemon/gpus.h"

#include "api/api.h"
#include "formats/json.h"
#include "formats/xid.h"

static void put_process(struct json_object *value, struct jm_gpus *gpus,
                        const struct jm_gpu_process *process)
{
    struct jm_gpu_tenant tenant = jm_gpus_tenant(gpus, process->pid);
    jm_json_put_number(value, "pid", process->pid);
    jm_json_put_text(value, "name", tenant.name);
    jm_json_put_text(value, "job", tenant.job_id);
    jm_json_put(value, "compute", json_object_new_boolean(process->compute));
    jm_json_put(value, "graphics", json_object_new_boolean(process->graphics));
    jm_json_put_number(value, "memory_bytes", process->memory_bytes);
    jm_json_put_number(value, "utilization_ratio", process->utilization);
}

static void put_gpu(struct json_object *value, struct jm_gpus *gpus,
                    const struct jm_gpu_sample *sample, size_t place)
{
    const struct jm_gpu *gpu = &sample->gpus[place];
    jm_json_put_text(value, "uuid", gpu->uuid);
    jm_json_put_text(value, "name", *gpu->name ? gpu->name : NULL);
    jm_json_put_number(value, "index", gpu->index);
    jm_json_put_text(value, "parent", gpu->parent < 0 ? NULL : jm_gpu_whole(sample, gpu)->uuid);
    jm_json_put(value, "lost", json_object_new_boolean(gpu->lost));
#define X(field, name, help) jm_json_put_number(value, name, gpu->values[JM_GPU_##field]);
    JM_GPU_GAUGES(X)
    JM_GPU_COUNTERS(X)
#undef X
    struct json_object *processes =
        gpu->lists_processes ? jm_json_put_array(value, "processes") : NULL;
    for (size_t i = 0; processes && i < sample->head.process_count; i++)
        if (sample->processes[i].gpu == place)
            put_process(jm_json_put_object(processes, NULL), gpus, &sample->processes[i]);
}

static void list_gpus(struct jm_request *request)
{
    struct jm_gpus *gpus = ((struct jm_daemon *)request->context)->gpus;
    const struct jm_gpu_sample *sample = jm_gpus_sample(gpus);
    const struct jm_gpu_board *board = jm_gpus_board(gpus);
    struct json_object *value = json_object_new_object(), *list = jm_json_put_array(value, "gpus");
    for (size_t i = 0; sample && i < sample->head.gpu_count; i++)
        put_gpu(jm_json_put_object(list, NULL), gpus, sample, i);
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
