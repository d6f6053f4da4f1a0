#include "collect/node/cgroup.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/node/mountinfo.h"
#include "collect/node/source.h"

void jm_cgroup_free(struct jm_cgroup *cgroup)
{
    for (size_t i = 0; i < cgroup->depth; i++)
        free(cgroup->dirs[i]);
    cgroup->depth = 0;
}

static bool has_controller(const struct jm_mount *mount, const char *controller, bool v2)
{
    if (v2)
        return strcmp(mount->type, "cgroup2") == 0;
    return strcmp(mount->type, "cgroup") == 0 && jm_has_option(mount->super_options, controller);
}

static bool is_mounted(const struct jm_mountinfo *mounts, const char *controller, bool v2)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (has_controller(&mounts->items[i], controller, v2))
            return true;
    return false;
}

/* Lines are "number:controllers:path", with no controllers for v2. The path lies in the sampler's
 * text. */
static int read_own_path(struct jm_sampling *sampler, const char *controller, bool v2,
                         const char **path)
{
    int rc = jm_source_read(sampler, NULL, sampler->roots.proc, "self/cgroup");
    if (rc < 0)
        return rc;
    for (char *rest = sampler->text.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && line[0] == '/' &&
            (v2 ? !*controllers : jm_has_option(controllers, controller))) {
            *path = line;
            return 0;
        }
    }
    return jm_garbled(sampler, sampler->roots.proc, "self/cgroup");
}

static int list_ancestors(struct jm_cgroup *cgroup, const char *dir, size_t top_length)
{
    for (size_t length = strlen(dir); cgroup->depth < JM_CGROUP_MAX_DEPTH;) {
        if (!(cgroup->dirs[cgroup->depth++] = strndup(dir, length))) {
            jm_cgroup_free(cgroup);
            return -ENOMEM;
        }
        if (length <= top_length)
            break;
        while (dir[--length] != '/')
            continue;
    }
    return 0;
}

/* A container mounts only its own part of the hierarchy. In a cgroup namespace, both paths start
 * from the namespace's root, and reach what lies outside it through "..". */
static int locate(struct jm_sampling *sampler, const struct jm_mountinfo *mounts,
                  const char *controller, const char *path, struct jm_cgroup *cgroup)
{
    char dir[PATH_MAX];
    const struct jm_mount *best = NULL;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct jm_mount *mount = &mounts->items[i];
        const char *rest = jm_path_below(path, mount->root);
        /* The shortest root shows the most ancestors. */
        if (has_controller(mount, controller, cgroup->v2) && rest && !jm_path_below(rest, "/..") &&
            (!best || strlen(mount->root) < strlen(best->root)) &&
            jm_path(dir, sizeof dir, "%s%s", mount->point, rest) == 0 &&
            (access(dir, F_OK) == 0 || errno == EACCES))
            best = mount;
    }
    if (!best)
        return jm_fail(&sampler->err, -ENXIO,
                       "no mount in %s/self/mountinfo shows the %s cgroup %s; in a cgroup "
                       "namespace, mount /sys/fs/cgroup afresh",
                       sampler->roots.proc, controller, path);
    jm_path(dir, sizeof dir, "%s%s", best->point, jm_path_below(path, best->root));
    int rc = list_ancestors(cgroup, dir, strlen(best->point));
    return rc < 0 ? jm_fail(&sampler->err, rc, "no memory for %s", dir) : 0;
}

static int find_among(struct jm_sampling *sampler, const struct jm_mountinfo *mounts,
                      const char *controller, struct jm_cgroup *cgroup)
{
    /* A controller that is bound to v1 is missing from a hybrid host's v2. */
    cgroup->v2 = !is_mounted(mounts, controller, false);
    if (!is_mounted(mounts, controller, cgroup->v2))
        return jm_fail(&sampler->err, -ENODEV,
                       "%s/self/mountinfo: no cgroups with the %s controller", sampler->roots.proc,
                       controller);
    const char *path = NULL;
    int rc = read_own_path(sampler, controller, cgroup->v2, &path);
    return rc < 0 || !path ? rc : locate(sampler, mounts, controller, path, cgroup);
}

int jm_cgroup_find(struct jm_sampling *sampler, const char *controller, struct jm_cgroup *cgroup)
{
    if (cgroup->depth > 0)
        return 0;
    struct jm_mountinfo mounts;
    int rc = jm_mountinfo_read(sampler, &mounts);
    if (rc == 0)
        rc = find_among(sampler, &mounts, controller, cgroup);
    jm_mountinfo_free(&mounts);
    return rc;
}
