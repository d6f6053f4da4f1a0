/* Finding the jobs. */
#include "collect/slurm_cgroup.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#define DIGITS "0123456789"
/* An "s", and 13 characters of Crockford's base 32. */
#define SLUID_ALPHABET DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"
#define SLUID_LENGTH 13

/* In v1 a job is in each hierarchy that its site's plugins use. The first is the one listed. */
static const char *const v1_hierarchies[] = {"freezer", "cpuacct", "cpu,cpuacct", "memory",
                                             "cpuset"};
static const char *const v2_hierarchies[] = {".", "unified"};

static void forget_bases(struct jm_slurm_tree *tree)
{
    for (; tree->base_count > 0; tree->base_count--)
        free(tree->bases[tree->base_count - 1].path);
}

void jm_slurm_tree_free(struct jm_slurm_tree *tree)
{
    forget_bases(tree);
    free(tree->bases);
    free(tree->root);
}

static DIR *open_list(const struct jm_slurm_tree *tree, const char *hierarchy, const char *path)
{
    char folder[PATH_MAX];
    if (jm_path(folder, sizeof folder, "%s/%s/%s", tree->root, hierarchy, path) < 0)
        return NULL;
    return opendir(folder);
}

static void add_bases(struct jm_slurm_tree *tree, const char *hierarchy, bool v2)
{
    const char *parent = v2 ? "system.slice/" : "";
    DIR *list = open_list(tree, hierarchy, parent);
    if (!list)
        return;
    for (const struct dirent *entry; (entry = readdir(list));) {
        const char *name = entry->d_name;
        char path[2 * NAME_MAX];
        bool is_slurms = v2 ? jm_ends_with(name, "slurmstepd.scope")
                            : strcmp(name, "slurm") == 0 || jm_starts_with(name, "slurm_");
        if (!is_slurms || jm_path(path, sizeof path, "%s%s", parent, name) < 0 ||
            !JM_ARRAY_PUSH(tree->bases, tree->base_count))
            continue;
        tree->bases[tree->base_count - 1] = (struct jm_slurm_base){hierarchy, strdup(path), v2};
        tree->base_count -= !tree->bases[tree->base_count - 1].path;
    }
    closedir(list);
}

void jm_slurm_tree_search(struct jm_slurm_tree *tree)
{
    forget_bases(tree);
    for (size_t i = 0; i < JM_COUNT(v2_hierarchies) && tree->base_count == 0; i++)
        add_bases(tree, v2_hierarchies[i], true);
    size_t v2_count = tree->base_count;
    for (size_t i = 0; i < JM_COUNT(v1_hierarchies) && tree->base_count == v2_count; i++)
        add_bases(tree, v1_hierarchies[i], false);
}

/* The digits after the prefix, if there is nothing else; or NULL. */
static const char *number_in(const char *name, const char *prefix)
{
    const char *digits = jm_starts_with(name, prefix) ? name + strlen(prefix) : "";
    size_t length = strlen(digits);
    return length > 0 && length <= 10 && strspn(digits, DIGITS) == length ? digits : NULL;
}

static bool is_sluid(const char *name)
{
    return name[0] == 's' && strlen(name + 1) == SLUID_LENGTH &&
           strspn(name + 1, SLUID_ALPHABET) == SLUID_LENGTH;
}

struct listing {
    const struct jm_slurm_tree *tree;
    const struct jm_slurm_base *base;
    void (*visit)(void *context, const struct jm_slurm_cgroup *cgroup);
    void *context;
};

static void list_jobs(const struct listing *listing, const char *path, uid_t owner)
{
    const struct jm_slurm_base *base = listing->base;
    DIR *list = open_list(listing->tree, base->hierarchy, path);
    if (!list)
        return;
    for (const struct dirent *entry; (entry = readdir(list));) {
        const char *name = entry->d_name, *id = number_in(name, "job_");
        struct stat status;
        if (!(id || is_sluid(name)) || fstatat(dirfd(list), name, &status, 0) < 0 ||
            !S_ISDIR(status.st_mode))
            continue;
        struct jm_slurm_cgroup cgroup = {.is_sluid = !id,
                                         .v2 = base->v2,
                                         .owner = owner,
                                         .inode = status.st_ino,
                                         .changed_time = (double)status.st_mtime +
                                                         (double)status.st_mtim.tv_nsec / 1e9,
                                         .hierarchy = base->hierarchy};
        jm_copy_text(cgroup.name, sizeof cgroup.name, id ? id : name);
        if (jm_path(cgroup.path, sizeof cgroup.path, "%s/%s", path, name) == 0)
            listing->visit(listing->context, &cgroup);
    }
    closedir(list);
}

static void list_users(const struct listing *listing)
{
    const struct jm_slurm_base *base = listing->base;
    DIR *list = open_list(listing->tree, base->hierarchy, base->path);
    if (!list)
        return;
    for (const struct dirent *entry; (entry = readdir(list));) {
        char path[2 * NAME_MAX];
        const char *uid = number_in(entry->d_name, "uid_");
        if (uid && jm_path(path, sizeof path, "%s/%s", base->path, entry->d_name) == 0)
            list_jobs(listing, path, (uid_t)strtoul(uid, NULL, 10));
    }
    closedir(list);
}

void jm_slurm_tree_each(const struct jm_slurm_tree *tree,
                        void (*visit)(void *context, const struct jm_slurm_cgroup *cgroup),
                        void *context)
{
    for (size_t i = 0; i < tree->base_count; i++) {
        struct listing listing = {tree, &tree->bases[i], visit, context};
        if (listing.base->v2)
            list_jobs(&listing, listing.base->path, (uid_t)-1);
        else
            list_users(&listing);
    }
}

int jm_slurm_cgroup_folder(const struct jm_slurm_tree *tree, const struct jm_slurm_cgroup *cgroup,
                           char folder[PATH_MAX])
{
    return jm_path(folder, PATH_MAX, "%s/%s/%s", tree->root, cgroup->hierarchy, cgroup->path);
}
