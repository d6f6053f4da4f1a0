#include "agent/daemon/gpus/tenants.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "job/env.h"
#include "job/scheduler.h"
#include "loop/queue.h"

#define ENVIRONMENT_BYTES_MAX ((size_t)4 << 20)

struct tenant {
    LIST_ENTRY(tenant) link;
    int32_t pid;
    uint64_t round; /* The last in which it was on a GPU. */
    bool known;     /* The worker is done with what follows. */
    char name[32], job_id[JM_SCHEDULER_ID_SIZE];
};

struct jm_tenants {
    struct jm_queue *queue;
    LIST_HEAD(, tenant) all;
    struct jm_map by_pid;
    uint64_t round;
};

int jm_tenants_create(struct jm_loop *loop, struct jm_tenants **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    return jm_queue_create(loop, "gpu-processes", JM_GPU_PROCESSES_MAX, &(*out)->queue);
}

static void forget_absent(struct jm_tenants *tenants)
{
    for (struct tenant *tenant = LIST_FIRST(&tenants->all), *next; tenant; tenant = next) {
        next = LIST_NEXT(tenant, link);
        if (tenant->known && tenant->round != tenants->round) {
            jm_map_remove(&tenants->by_pid, &tenant->pid, sizeof tenant->pid);
            LIST_REMOVE(tenant, link);
            free(tenant);
        }
    }
}

bool jm_tenants_destroy(struct jm_tenants *tenants)
{
    if (!tenants)
        return true;
    if (!jm_queue_destroy(tenants->queue))
        return false;
    tenants->round++;
    forget_absent(tenants);
    jm_map_free(&tenants->by_pid);
    free(tenants);
    return true;
}

static void find_job(struct tenant *tenant, const struct jm_buffer *environment)
{
    char **env = NULL, **slot;
    size_t count = 0;
    for (size_t at = 0; at < environment->size && (slot = JM_ARRAY_PUSH(env, count));
         at += strlen(*slot) + 1)
        *slot = environment->data + at;
    bool ended = JM_ARRAY_PUSH(env, count);
    if (ended && jm_env_job_id(env))
        jm_copy_text(tenant->job_id, sizeof tenant->job_id, jm_env_job_id(env));
    else if (ended)
        jm_scheduler_job_id(env, tenant->job_id);
    free(env);
}

static void look_up(void *context)
{
    struct tenant *tenant = context;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d", tenant->pid);
    if (jm_read_text(path, "comm", tenant->name, sizeof tenant->name, NULL) <= 0)
        tenant->name[0] = '\0';
    tenant->name[strcspn(tenant->name, "\n")] = '\0';
    struct jm_buffer environment = {0};
    snprintf(path, sizeof path, "/proc/%d/environ", tenant->pid);
    if (jm_read_file(path, ENVIRONMENT_BYTES_MAX, &environment, NULL) >= 0)
        find_job(tenant, &environment);
    jm_buffer_free(&environment);
}

static void on_looked_up(void *context)
{
    ((struct tenant *)context)->known = true;
}

static struct tenant *add(struct jm_tenants *tenants, int32_t pid)
{
    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return NULL;
    tenant->pid = pid;
    if (jm_map_put(&tenants->by_pid, &tenant->pid, sizeof pid, tenant) < 0) {
        free(tenant);
        return NULL;
    }
    LIST_INSERT_HEAD(&tenants->all, tenant, link);
    if (jm_queue_submit(tenants->queue, look_up, on_looked_up, tenant) < 0)
        tenant->known = true;
    return tenant;
}

void jm_tenants_update(struct jm_tenants *tenants, const struct jm_gpu_sample *sample)
{
    tenants->round++;
    for (size_t i = 0; i < sample->head.process_count; i++) {
        int32_t pid = sample->processes[i].pid;
        struct tenant *tenant = jm_map_get(&tenants->by_pid, &pid, sizeof pid);
        if (tenant || (tenant = add(tenants, pid)))
            tenant->round = tenants->round;
    }
    forget_absent(tenants);
}

struct jm_gpu_tenant jm_tenants_find(void *tenants, int32_t pid)
{
    const struct tenant *tenant =
        jm_map_get(&((struct jm_tenants *)tenants)->by_pid, &pid, sizeof pid);
    if (!tenant || !tenant->known)
        return (struct jm_gpu_tenant){0};
    return (struct jm_gpu_tenant){*tenant->name ? tenant->name : NULL,
                                  *tenant->job_id ? tenant->job_id : NULL};
}
