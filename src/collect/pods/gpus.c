/* Which GPUs each container was given, whether it uses them or not. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/pods.h"
#include "formats/json.h"

#define CHECKPOINT "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
#define VISIBLE "NVIDIA_VISIBLE_DEVICES="
#define FILE_BYTES_MAX ((size_t)4 << 20)

/* The ids are a list, or lists by NUMA node. A time-sliced GPU is UUID::N. */
static void add_ids(struct json_object *ids, struct jm_buffer *out)
{
    const char *id = jm_json_text(ids, NULL), *slice = id ? strstr(id, "::") : NULL;
    if (id)
        jm_buffer_printf(out, ",%.*s", (int)(slice ? (size_t)(slice - id) : strlen(id)), id);
    for (size_t i = 0; i < jm_json_length(ids); i++)
        add_ids(jm_json_at(ids, i), out);
    for (jm_json_member member = jm_json_first(ids); member; member = member->next)
        add_ids(jm_json_value(member), out);
}

static void add_from_checkpoint(struct json_object *entries, const struct jm_container *container,
                                struct jm_buffer *out)
{
    for (size_t i = 0; i < jm_json_length(entries); i++) {
        struct json_object *entry = jm_json_at(entries, i);
        if (strcmp(jm_json_text_or(entry, "PodUID", ""), container->pod_uid) == 0 &&
            strcmp(jm_json_text_or(entry, "ContainerName", "?"), container->name) == 0)
            add_ids(jm_json_get(entry, "DeviceIDs"), out);
    }
}

/* "all" is what CUDA's images and monitors have, and no grant. */
static void add_from_environment(const char *proc, int32_t pid, struct jm_buffer *file,
                                 struct jm_buffer *out)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/%d/environ", proc, pid) < 0 ||
        jm_read_file(path, FILE_BYTES_MAX, file, NULL) < 0)
        return;
    for (size_t at = 0; at < file->size; at += strlen(file->data + at) + 1)
        if (jm_starts_with(file->data + at, VISIBLE "GPU-") ||
            jm_starts_with(file->data + at, VISIBLE "MIG-"))
            jm_buffer_printf(out, ",%s", file->data + at + strlen(VISIBLE));
}

int jm_containers_find_gpus(const struct jm_pod_roots *roots, struct jm_containers *containers)
{
    char path[PATH_MAX];
    struct jm_buffer file = {0};
    struct json_object *checkpoint = NULL;
    if (jm_path(path, sizeof path, "%s/" CHECKPOINT, roots->host) == 0 &&
        jm_read_file(path, FILE_BYTES_MAX, &file, NULL) >= 0)
        checkpoint = json_tokener_parse(jm_buffer_text(&file));
    struct json_object *entries = jm_json_get(jm_json_get(checkpoint, "Data"), "PodDeviceEntries");
    int rc = 0;
    for (size_t i = 0; i < containers->count && rc == 0; i++) {
        struct jm_container *container = &containers->items[i];
        struct jm_buffer gpus = {0};
        add_from_checkpoint(entries, container, &gpus);
        if (gpus.size == 0 && container->pids.count > 0)
            add_from_environment(roots->proc, container->pids.items[0], &file, &gpus);
        if (gpus.size == 0 && !gpus.failed)
            continue;
        jm_buffer_add_char(&gpus, ',');
        rc = (container->gpus = jm_buffer_take(&gpus)) ? 0 : -ENOMEM;
    }
    json_object_put(checkpoint);
    jm_buffer_free(&file);
    return rc;
}
