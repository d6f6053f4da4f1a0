#include "agent/daemon/observer/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/observer/loose.h"
#include "agent/daemon/observer/mirror.h"
#include "agent/handover.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "job/env.h"
#include "job/paths.h"
#include "job/watcher.h"
#include "loop/log.h"
#include "segment/file.h"

#define SYSTEM_FOLDER "/run/jobmeter"
#define USER_PREFIX "jobmeter-"
#define OPEN_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
/* A file's times are coarse, so a change this soon after another may not move them. */
#define SETTLING_SECONDS 1.1
/* A draft lasts for a few system calls, unless its writer was killed. */
#define DRAFT_SECONDS 60

/* What a listing has seen of a folder. */
struct stamp {
    struct timespec changed;
    bool is_settled;
};

struct folder {
    char *path;
    bool is_users; /* A jobmeter-UID, which anyone may have planted. */
    uid_t user;
    int fd; /* -1 while it does not exist. */
    dev_t device;
    ino_t inode;
    struct stamp stamp;
    DIR *listing; /* Until it has been read to its end. */
};

struct jm_runtime_folders {
    struct jm_observer *observer;
    struct folder *items;
    size_t count;
    size_t first;   /* Each has its turn at being listed first. */
    char *shm_root; /* NULL if users' own folders are not looked for. */
    struct stamp shm_stamp;
};

static bool needs_listing(struct stamp *stamp, const struct stat *status)
{
    struct timespec changed = status->st_ctim;
    if (stamp->is_settled && changed.tv_sec == stamp->changed.tv_sec &&
        changed.tv_nsec == stamp->changed.tv_nsec)
        return false;
    double age = jm_unix_seconds() - (double)changed.tv_sec - (double)changed.tv_nsec / 1e9;
    *stamp = (struct stamp){changed, age > SETTLING_SECONDS};
    return true;
}

static void close_folder(struct folder *folder)
{
    if (folder->listing)
        closedir(folder->listing);
    if (folder->fd >= 0)
        close(folder->fd);
    folder->listing = NULL;
    folder->fd = -1;
    folder->stamp.is_settled = false;
}

/* Makes `fd` that of whatever has the folder's name now. */
static bool keep_open(struct folder *folder, struct stat *status)
{
    int rc = fstatat(AT_FDCWD, folder->path, status, folder->is_users ? AT_SYMLINK_NOFOLLOW : 0);
    if (rc == 0 && folder->fd >= 0 && status->st_ino == folder->inode &&
        status->st_dev == folder->device)
        return true;
    close_folder(folder);
    if (rc == 0)
        folder->fd = open(folder->path, OPEN_FLAGS | (folder->is_users ? O_NOFOLLOW : 0));
    if (folder->fd < 0 || fstat(folder->fd, status) < 0 ||
        (folder->is_users && status->st_uid != folder->user)) {
        close_folder(folder);
        return false;
    }
    folder->device = status->st_dev;
    folder->inode = status->st_ino;
    jm_watcher_announce(folder->fd);
    return true;
}

static bool names_user(const char *name, uid_t *user)
{
    char spelt[32];
    if (!jm_starts_with(name, USER_PREFIX))
        return false;
    *user = (uid_t)strtoul(name + strlen(USER_PREFIX), NULL, 10);
    snprintf(spelt, sizeof spelt, USER_PREFIX "%u", (unsigned)*user);
    return strcmp(spelt, name) == 0;
}

/* Adds it unless it is there. A user's own is added only if it can be opened. */
static int add_folder(struct jm_runtime_folders *folders, const char *path, bool is_optional)
{
    for (size_t i = 0; i < folders->count; i++)
        if (strcmp(folders->items[i].path, path) == 0)
            return 0;
    struct folder folder = {.path = strdup(path), .fd = -1};
    if (!folder.path)
        return -ENOMEM;
    folder.is_users = names_user(jm_base_name(path), &folder.user);
    struct stat status;
    bool is_wanted = keep_open(&folder, &status) || !is_optional;
    if (is_wanted && JM_ARRAY_PUSH(folders->items, folders->count)) {
        folders->items[folders->count - 1] = folder;
        return 0;
    }
    close_folder(&folder);
    free(folder.path);
    return is_wanted ? -ENOMEM : 0;
}

static void find_users_folders(struct jm_runtime_folders *folders)
{
    struct stat status;
    if (!folders->shm_root || stat(folders->shm_root, &status) < 0 ||
        !needs_listing(&folders->shm_stamp, &status))
        return;
    DIR *listing = opendir(folders->shm_root);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[PATH_MAX];
        uid_t user;
        if (names_user(entry->d_name, &user) &&
            jm_path(path, sizeof path, "%s/%s", folders->shm_root, entry->d_name) == 0)
            add_folder(folders, path, true);
    }
    if (listing)
        closedir(listing);
}

/* Programs outside `run` count only into a folder that exists. */
static void make_own_folder(const char *path)
{
    struct jm_error err;
    bool is_shared = geteuid() == 0 && !jm_is_user_dir(path);
    if (access(path, F_OK) == 0)
        return;
    if (jm_make_dirs(path, is_shared ? 0755 : 0700, &err) < 0)
        jm_log("%s", err.message);
    else if (is_shared)
        chmod(path, 01777);
}

/* A user's own folder gets no mark, as that would keep it from going with the last `run`. */
static void mark_membership(const struct folder *folder, bool is_member)
{
    if (folder->fd < 0 || folder->is_users)
        return;
    if (is_member)
        mknodat(folder->fd, JM_MEMBER_MARK, S_IFREG | 0644, 0);
    else
        unlinkat(folder->fd, JM_MEMBER_MARK, 0);
}

int jm_runtime_folders_open(struct jm_observer *observer, struct jm_error *err)
{
    struct jm_runtime_folders *folders = observer->folders = calloc(1, sizeof *folders);
    if (!folders)
        return jm_fail(err, -ENOMEM, "no memory for the observer");
    folders->observer = observer;
    const struct jm_config *config = observer->daemon->config;
    const char *shm_root = jm_config_text(config, "shm-root");
    bool is_chosen = jm_env_text(environ, "JOBMETER_RUNTIME_DIR");
    char path[PATH_MAX];
    if (jm_runtime_dir(path, sizeof path) < 0 || jm_make_absolute(path, sizeof path) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the runtime folder's path is too long");
    make_own_folder(path);
    /* The record names segments by path, so the next daemon must spell it alike. */
    char resolved[PATH_MAX];
    if (!jm_is_user_dir(path) && realpath(path, resolved))
        jm_copy_text(path, sizeof path, resolved);
    if (add_folder(folders, path, false) < 0 ||
        (!is_chosen && add_folder(folders, SYSTEM_FOLDER, false) < 0) ||
        jm_set_text(&folders->shm_root, shm_root || is_chosen ? shm_root : "/dev/shm") < 0)
        return jm_fail(err, -ENOMEM, "no memory for the observer");
    mark_membership(&folders->items[0], jm_config_text(config, "join") != NULL);
    find_users_folders(folders);
    return 0;
}

void jm_runtime_folders_destroy(struct jm_runtime_folders *folders)
{
    if (!folders)
        return;
    for (size_t i = 0; i < folders->count; i++) {
        close_folder(&folders->items[i]);
        free(folders->items[i].path);
    }
    free(folders->items);
    free(folders->shm_root);
    free(folders);
}

static void sweep_draft(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        jm_unix_seconds() - (double)status.st_mtime > DRAFT_SECONDS)
        unlinkat(folder, name, 0);
}

/* False if the entry has to be looked at again. */
static bool offer(struct jm_observer *observer, const struct folder *folder,
                  const struct dirent *entry)
{
    const char *name = entry->d_name;
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/%s", folder->path, name) < 0)
        return true;
    bool may_be_file = entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN;
    if (may_be_file && name[0] == '.' && jm_ends_with(name, JM_SEGMENT_DRAFT_SUFFIX))
        sweep_draft(folder->fd, name);
    else if (may_be_file && name[0] != '.' && jm_ends_with(name, JM_SEGMENT_SUFFIX))
        return jm_loose_offer(observer, folder->fd, path);
    else if (jm_starts_with(name, JM_PART_PREFIX) || jm_starts_with(name, JM_HANDOVER_PREFIX))
        return jm_mirror_offer(observer, folder->fd, path);
    return true;
}

static bool list_folder(struct jm_observer *observer, struct folder *folder, int64_t deadline_ns)
{
    struct stat status;
    if (!keep_open(folder, &status))
        return true;
    if (!folder->listing && !needs_listing(&folder->stamp, &status))
        return true;
    if (!folder->listing && !(folder->listing = jm_list_folder(folder->fd))) {
        folder->stamp.is_settled = false;
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(folder->listing));) {
        folder->stamp.is_settled &= offer(observer, folder, entry);
        if (jm_monotonic_ns() > deadline_ns)
            return false;
    }
    closedir(folder->listing);
    folder->listing = NULL;
    return true;
}

bool jm_runtime_folders_list(struct jm_runtime_folders *folders, int64_t deadline_ns)
{
    find_users_folders(folders);
    bool is_complete = true;
    folders->first++;
    for (size_t i = 0; i < folders->count; i++) {
        struct folder *folder = &folders->items[(folders->first + i) % folders->count];
        is_complete &= list_folder(folders->observer, folder, deadline_ns);
    }
    return is_complete;
}

int jm_runtime_folder_of(const struct jm_runtime_folders *folders, const char *path)
{
    size_t length = (size_t)(jm_base_name(path) - path);
    for (size_t i = 0; i < folders->count && length > 0; i++) {
        const struct folder *folder = &folders->items[i];
        if (strlen(folder->path) == length - 1 && memcmp(folder->path, path, length - 1) == 0)
            return folder->fd;
    }
    return -1;
}

DIR *jm_list_folder(int fd)
{
    int own = openat(fd, ".", OPEN_FLAGS);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing && own >= 0)
        close(own);
    return listing;
}
