#include "formats/json.h"

#include "agent/daemon/gpus.h"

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

void jm_gpus_put_gpu(struct jm_gpus *gpus, const struct jm_gpu_sample *sample, size_t place,
                     struct json_object *value)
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
