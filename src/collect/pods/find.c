/* Finds containers in the cgroup file system, and names them by their logs. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/pods.h"

#define HEX "0123456789abcdef"
#define ID_SIZE 64
#define DEPTH_MAX 5 /* kind has kubelet.slice above, and a class of service lies between. */

struct search {
    char path[PATH_MAX];
    size_t root_size, pod_size;
    char pod_uid[37];
    struct jm_containers *out;
};

/* A static pod has a hash of 32 digits for a UID. */
static bool read_pod_uid(const char *name, char uid[37])
{
    const char *at = jm_starts_with(name, "pod") ? name + 3 : NULL;
    for (const char *next = name; (next = strstr(next, "-pod")); next += 4)
        at = next + 4;
    size_t size = at ? strspn(at, HEX "-_") : 0;
    if (size < 32 || size > 36 || (at[size] && strcmp(at + size, ".slice") != 0))
        return false;
    for (size_t i = 0; i < size; i++)
        uid[i] = (char)(at[i] == '_' ? '-' : at[i]);
    uid[size] = '\0';
    return true;
}

/* The 64 digits that end `name` before `suffix`, or NULL. */
static const char *find_id(const char *name, const char *suffix)
{
    size_t size = strlen(name) - (jm_ends_with(name, suffix) ? strlen(suffix) : 0);
    return size >= ID_SIZE && strspn(name + size - ID_SIZE, HEX) == ID_SIZE ? name + size - ID_SIZE
                                                                            : NULL;
}

static int add_container(struct search *search, const char *name)
{
    const char *id = find_id(name, ".scope");
    if (!id || strstr(name, "conmon") || search->out->count == JM_POD_CONTAINERS_MAX)
        return 0;
    struct jm_container *container = JM_ARRAY_PUSH(search->out->items, search->out->count);
    if (!container)
        return -ENOMEM;
    container->pod_cgroup_size = search->pod_size - search->root_size;
    memcpy(container->id, id, ID_SIZE);
    memcpy(container->pod_uid, search->pod_uid, sizeof container->pod_uid);
    return jm_set_text(&container->cgroup, search->path + search->root_size);
}

static int walk(struct search *search, int depth, bool in_pod)
{
    size_t size = strlen(search->path);
    DIR *dir = opendir(search->path);
    int rc = 0;
    for (const struct dirent *entry; dir && rc == 0 && (entry = readdir(dir));) {
        const char *name = entry->d_name;
        if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) || name[0] == '.' ||
            jm_path(search->path + size, sizeof search->path - size, "/%s", name) < 0)
            continue;
        if (in_pod) {
            rc = add_container(search, name);
        } else if (depth > 0 && read_pod_uid(name, search->pod_uid)) {
            search->pod_size = strlen(search->path);
            rc = walk(search, depth + 1, true);
        } else if (depth < DEPTH_MAX &&
                   (jm_starts_with(name, "kubepods") || jm_starts_with(name, "kubelet") ||
                    (depth > 0 &&
                     (strcmp(name, "burstable") == 0 || strcmp(name, "besteffort") == 0)))) {
            rc = walk(search, depth + 1, false);
        }
    }
    if (dir)
        closedir(dir);
    return rc;
}

int jm_containers_find(const char *cgroup_root, struct jm_pod_hierarchy *hierarchy,
                       struct jm_containers *out)
{
    /* A hybrid host has a v2 tree as well, but its controllers are in v1. */
    static const struct jm_pod_hierarchy hierarchies[] = {
        {"memory", false}, {"cpuacct", false}, {".", true}};
    int rc = 0;
    for (size_t i = 0; i < JM_COUNT(hierarchies) && rc == 0 && out->count == 0; i++) {
        struct search search = {.out = out};
        *hierarchy = hierarchies[i];
        if (jm_path(search.path, sizeof search.path, "%s/%s", cgroup_root, hierarchy->folder) < 0)
            continue;
        search.root_size = strlen(search.path);
        rc = walk(&search, 0, false);
    }
    return rc;
}

/* A link is called POD_NAMESPACE_CONTAINER-ID.log, and none of the three may hold a `_`. */
static void take_link(const char *link, struct jm_containers *containers)
{
    const char *id = jm_ends_with(link, ".log") ? find_id(link, ".log") : NULL;
    const char *first = strchr(link, '_'), *second = first ? strchr(first + 1, '_') : NULL;
    for (size_t i = 0; id && second && id - second > 2 && i < containers->count; i++) {
        struct jm_container *container = &containers->items[i];
        if (strncmp(container->id, id, ID_SIZE) != 0)
            continue;
        snprintf(container->pod, sizeof container->pod, "%.*s", (int)(first - link), link);
        snprintf(container->namespace, sizeof container->namespace, "%.*s",
                 (int)(second - first - 1), first + 1);
        snprintf(container->name, sizeof container->name, "%.*s", (int)(id - second - 2),
                 second + 1);
    }
}

static void share_pod_name(struct jm_container *into, const struct jm_container *from)
{
    if (into->pod[0] || strcmp(into->pod_uid, from->pod_uid) != 0)
        return;
    memcpy(into->pod, from->pod, sizeof into->pod);
    memcpy(into->namespace, from->namespace, sizeof into->namespace);
}

void jm_containers_name(const char *host_root, struct jm_containers *containers)
{
    char path[PATH_MAX];
    DIR *dir =
        jm_path(path, sizeof path, "%s/var/log/containers", host_root) == 0 ? opendir(path) : NULL;
    if (!dir)
        return;
    for (const struct dirent *entry; (entry = readdir(dir));)
        take_link(entry->d_name, containers);
    closedir(dir);
    for (size_t i = 1; i < containers->count; i++)
        share_pod_name(&containers->items[i], &containers->items[i - 1]);
    for (size_t i = containers->count; i > 1; i--)
        share_pod_name(&containers->items[i - 2], &containers->items[i - 1]);
}
