#include "collect/compat/cadvisor.h"

#include <limits.h>
#include <stdio.h>

struct adding {
    struct jm_series_set *into;
    double time;
    int code;
};

#define HEAD(c) "container", (c)->name
#define TAIL(c) "name", (c)->id, "namespace", (c)->namespace, "pod", (c)->pod, NULL

static void set(struct adding *adding, const char *name, const char *help,
                const char *const *labels, double value)
{
    if (adding->code == 0)
        adding->code = jm_pod_series_set(adding->into, name, help, labels, value, adding->time);
}

static void add_container(struct adding *adding, const struct jm_container *c)
{
    const char *plain[] = {HEAD(c), "id", c->cgroup, TAIL(c)};
    set(adding, "container_cpu_usage_seconds_total", "CPU time of a container",
        (const char *[]){HEAD(c), "cpu", "total", "id", c->cgroup, TAIL(c)}, c->cpu_seconds);
    set(adding, "container_memory_usage_bytes", "A container's memory, with its page cache", plain,
        c->memory_bytes);
    set(adding, "container_memory_working_set_bytes", "The same, less the cache that is not in use",
        plain, c->working_set_bytes);
    for (size_t i = 0; i < c->write_seconds.count; i++)
        set(adding, "container_fs_write_seconds_total", "Time that a container's writes took",
            (const char *[]){HEAD(c), "device", c->write_seconds.items[i].name, "id", c->cgroup,
                             TAIL(c)},
            c->write_seconds.items[i].amount);
    char pod_cgroup[PATH_MAX];
    snprintf(pod_cgroup, sizeof pod_cgroup, "%.*s", (int)c->pod_cgroup_size, c->cgroup);
    for (size_t i = 0; i < c->sent_bytes.count; i++)
        set(adding, "container_network_transmit_bytes_total", "Bytes that a pod sent",
            (const char *[]){"id", pod_cgroup, "interface", c->sent_bytes.items[i].name,
                             "namespace", c->namespace, "pod", c->pod, NULL},
            c->sent_bytes.items[i].amount);
}

static int add_gpu(void *context, const struct jm_pod_gpu *use)
{
    static const char *const makes[] = {
        [JM_GPU_NVIDIA] = "nvidia", [JM_GPU_AMD] = "amd", [JM_GPU_INTEL] = "intel"};
    struct adding *adding = context;
    const struct jm_container *c = use->container;
    set(adding, "container_accelerator_memory_used_bytes",
        "A container's memory on a GPU that it holds",
        (const char *[]){"acc_id", use->gpu->uuid, HEAD(c), "id", c->cgroup, "make",
                         makes[use->gpu->vendor], "model", use->gpu->name, TAIL(c)},
        use->memory_bytes);
    return adding->code;
}

int jm_cadvisor_add(const struct jm_containers *containers, const struct jm_gpu_sample *gpus,
                    double time, struct jm_series_set *into)
{
    struct adding adding = {into, time, 0};
    for (size_t i = 0; i < containers->count; i++)
        add_container(&adding, &containers->items[i]);
    return adding.code == 0 && gpus ? jm_pod_gpus_each(containers, gpus, add_gpu, &adding)
                                    : adding.code;
}
