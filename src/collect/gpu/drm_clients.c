#include "collect/gpu/drm_clients.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/fdinfo.h"
#include "formats/xid.h"

/* One descriptor of each client: a process may have several, and its children inherit them. */
struct jm_drm_handle {
    int32_t pid;
    int fd;
    bool has_reading;
    struct jm_drm_client client;
};

double jm_drm_number(const char *dir, const char *name)
{
    char text[64], *end;
    if (jm_read_text(dir, name, text, sizeof text, NULL) <= 0)
        return NAN;
    double number = strtod(text, &end);
    return end > text && (!*end || *end == '\n') && isfinite(number) ? number : NAN;
}

static bool read_client(const char *root, int32_t pid, int fd, struct jm_drm_client *out)
{
    char name[64], text[4096];
    snprintf(name, sizeof name, "proc/%d/fdinfo/%d", pid, fd);
    return jm_read_text(root, name, text, sizeof text, NULL) > 0 && jm_drm_client_parse(text, out);
}

static bool same_client(const struct jm_drm_client *a, const struct jm_drm_client *b)
{
    return a->id == b->id && strcmp(a->pci, b->pci) == 0;
}

static void add_handle(struct jm_drm_clients *clients, const char *root, int32_t pid, int fd)
{
    struct jm_drm_handle found = {.pid = pid, .fd = fd}, *added;
    if (clients->count == JM_GPU_PROCESSES_MAX || !read_client(root, pid, fd, &found.client))
        return;
    for (size_t i = 0; i < clients->count; i++)
        if (same_client(&clients->handles[i].client, &found.client))
            return;
    if ((added = JM_ARRAY_PUSH(clients->handles, clients->count)))
        *added = found;
}

static void search_process(struct jm_drm_clients *clients, const char *root, int32_t pid)
{
    char path[PATH_MAX], target[16];
    DIR *fds = jm_path(path, sizeof path, "%s/proc/%d/fd", root, pid) == 0 ? opendir(path) : NULL;
    if (!fds)
        return;
    for (const struct dirent *entry; (entry = readdir(fds));)
        if (readlinkat(dirfd(fds), entry->d_name, target, sizeof target) > 9 &&
            memcmp(target, "/dev/dri/", 9) == 0)
            add_handle(clients, root, pid, (int)strtol(entry->d_name, NULL, 10));
    closedir(fds);
}

void jm_drm_clients_find(struct jm_drm_clients *clients, const char *root)
{
    char path[PATH_MAX];
    DIR *processes = jm_path(path, sizeof path, "%s/proc", root) == 0 ? opendir(path) : NULL;
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            search_process(clients, root, (int32_t)strtol(entry->d_name, NULL, 10));
    closedir(processes);
}

static double add_known(double sum, double value)
{
    return isnan(sum) ? value : isnan(value) ? sum : sum + value;
}

/* -1 if it is not among them. */
static int gpu_at(const struct jm_gpu_sample *sample, size_t first_gpu,
                  struct jm_pci_address address)
{
    struct jm_pci_address own;
    for (size_t i = first_gpu; i < sample->head.gpu_count; i++)
        if (jm_pci_address_parse(sample->gpus[i].pci, &own) &&
            memcmp(&own, &address, sizeof own) == 0)
            return (int)i;
    return -1;
}

static double property(const char *properties, const char *name)
{
    const char *at = strstr(properties, name);
    return at ? strtod(at + strlen(name), NULL) : 0;
}

/* ROCm's work is not in fdinfo, so its processes have memory and no utilisation. */
static void read_compute_node(const char *root, const char *node, size_t first_gpu, size_t first,
                              struct jm_gpu_sample *sample)
{
    char properties[4096], pattern[PATH_MAX];
    double id = jm_drm_number(node, "gpu_id");
    if (!(id > 0) || jm_read_text(node, "properties", properties, sizeof properties, NULL) <= 0)
        return;
    unsigned long location =
        (unsigned long)fmin(fmax(property(properties, "\nlocation_id "), 0), 0xffff);
    unsigned long domain =
        (unsigned long)fmin(fmax(property(properties, "\ndomain "), 0), UINT_MAX);
    int gpu = gpu_at(sample, first_gpu,
                     (struct jm_pci_address){domain, location >> 8, location >> 3 & 31});
    glob_t files = {0};
    if (gpu >= 0 &&
        jm_path(pattern, sizeof pattern, "%s/sys/class/kfd/kfd/proc/*/vram_%.0f", root, id) == 0)
        glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *folder = files.gl_pathv[i], *name = strrchr(folder, '/');
        *name++ = '\0';
        double bytes = jm_drm_number(folder, name);
        struct jm_gpu_process *process =
            bytes > 0 ? jm_gpu_process_get(sample, first, (size_t)gpu,
                                           (int32_t)strtol(jm_base_name(folder), NULL, 10))
                      : NULL;
        if (process)
            *process = (struct jm_gpu_process){
                process->pid, process->gpu, true, false, fmax(process->memory_bytes, bytes), NAN};
    }
    globfree(&files);
}

static void read_compute(const char *root, size_t first_gpu, size_t first,
                         struct jm_gpu_sample *sample)
{
    char pattern[PATH_MAX];
    glob_t nodes = {0};
    if (jm_path(pattern, sizeof pattern, "%s/sys/class/kfd/kfd/topology/nodes/*", root) == 0)
        glob(pattern, GLOB_NOSORT, NULL, &nodes);
    for (size_t i = 0; i < nodes.gl_pathc; i++)
        read_compute_node(root, nodes.gl_pathv[i], first_gpu, first, sample);
    globfree(&nodes);
}

/* False if the client is gone. */
static bool read_handle(struct jm_drm_handle *handle, const char *root, size_t first_gpu,
                        size_t first, struct jm_gpu_sample *sample)
{
    struct jm_drm_client now;
    struct jm_pci_address address;
    if (!read_client(root, handle->pid, handle->fd, &now) || !same_client(&now, &handle->client))
        return false;
    double use =
        handle->has_reading ? jm_drm_client_use(&now, &handle->client, sample->head.seconds) : NAN;
    handle->client = now;
    handle->has_reading = true;
    int gpu = jm_pci_address_parse(now.pci, &address) ? gpu_at(sample, first_gpu, address) : -1;
    /* A runtime opens every GPU, to see what there is. */
    bool holds = now.memory_bytes > 0 || use > 0;
    struct jm_gpu_process *process =
        gpu >= 0 && holds ? jm_gpu_process_get(sample, first, (size_t)gpu, handle->pid) : NULL;
    if (process) {
        process->graphics = true;
        process->memory_bytes = add_known(process->memory_bytes, now.memory_bytes);
        use = add_known(process->utilization, use);
        process->utilization = use > 1 ? 1 : use;
    }
    return true;
}

void jm_drm_clients_read(struct jm_drm_clients *clients, const char *root, size_t first_gpu,
                         struct jm_gpu_sample *sample)
{
    size_t first = sample->head.process_count, kept = 0;
    for (size_t i = 0; i < clients->count; i++)
        if (read_handle(&clients->handles[i], root, first_gpu, first, sample))
            clients->handles[kept++] = clients->handles[i];
    clients->count = kept;
    read_compute(root, first_gpu, first, sample);
}
