#include "collect/gpu/allotment.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "job/env.h"

static const char *next_item(const char *at)
{
    at += strcspn(at, ",");
    return at + strspn(at, ", ");
}

static size_t count_items(const char *list)
{
    size_t count = 0;
    for (const char *at = list; at && *at; at = next_item(at))
        count++;
    return count;
}

int jm_gpu_allotment_read(char *const *env, struct jm_gpu_allotment *out)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                        "NVIDIA_VISIBLE_DEVICES"};
    const char *uuids = NULL, *minors = jm_env_text(env, "SLURM_STEP_GPUS");
    *out = (struct jm_gpu_allotment){0};
    for (size_t i = 0; i < JM_COUNT(names) && !uuids; i++) {
        const char *list = jm_env_text(env, names[i]);
        if (list && (jm_starts_with(list, "GPU-") || jm_starts_with(list, "MIG-")))
            uuids = list;
        else if (list && isdigit((unsigned char)*list) && out->count == 0)
            out->count = count_items(list);
    }
    if (!minors)
        minors = jm_env_text(env, "SLURM_JOB_GPUS");
    if (uuids || minors)
        out->count = count_items(uuids ? uuids : minors);
    else if (jm_env_number(env, "SLURM_GPUS_ON_NODE") > 0)
        out->count = (size_t)jm_env_number(env, "SLURM_GPUS_ON_NODE");
    int rc = jm_set_text(&out->uuids, uuids);
    return rc < 0 ? rc : jm_set_text(&out->minors, minors);
}

void jm_gpu_allotment_free(struct jm_gpu_allotment *allotment)
{
    free(allotment->uuids);
    free(allotment->minors);
    *allotment = (struct jm_gpu_allotment){0};
}

static bool is_listed(const struct jm_gpu_allotment *allotment, const struct jm_gpu *gpu)
{
    for (const char *at = allotment->uuids; at && *at; at = next_item(at)) {
        size_t length = strcspn(at, ", ");
        if (length > strlen("GPU-") && strncasecmp(at, gpu->uuid, length) == 0)
            return true;
    }
    for (const char *at = allotment->uuids ? NULL : allotment->minors; at && *at;
         at = next_item(at))
        if (isdigit((unsigned char)*at) && gpu->parent < 0 && !gpu->partitioned &&
            strtol(at, NULL, 10) == gpu->minor)
            return true;
    return false;
}

static bool can_be_allotted(const struct jm_gpu_sample *sample, size_t place)
{
    return !sample->gpus[place].partitioned && jm_gpu_is_of_main_kind(sample, &sample->gpus[place]);
}

bool jm_gpu_allotment_find(const struct jm_gpu_allotment *allotment,
                           const struct jm_gpu_sample *sample, bool allotted[JM_GPUS_MAX])
{
    size_t visible = 0, listed = 0;
    for (size_t i = 0; i < sample->head.gpu_count; i++) {
        visible += can_be_allotted(sample, i);
        listed += allotted[i] = is_listed(allotment, &sample->gpus[i]);
    }
    /* A cgroup or a container that shows a job just so many has shown it its own. */
    if (allotment->uuids || visible != allotment->count)
        return listed > 0;
    for (size_t i = 0; i < sample->head.gpu_count; i++)
        allotted[i] = can_be_allotted(sample, i);
    return true;
}
