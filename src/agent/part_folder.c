#include "agent/part_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/handover.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "job/paths.h"
#include "store/spool_copy.h"

#define HOLDER_LOCK "holder.lock"
#define LEAST_FREE_BYTES (256 * 1024)
#define MAX_FILE_BYTES ((size_t)256 << 20)
#define JOIN_TRIES 100

void jm_part_name(const struct jm_identity *identity, uint64_t space, char name[NAME_MAX + 1])
{
    struct jm_buffer node = {0};
    jm_add_file_name(&node, identity->node, 64);
    snprintf(name, NAME_MAX + 1, "%s.%s.%08" PRIx32, identity->launch, jm_buffer_text(&node),
             (uint32_t)jm_hash(&space, sizeof space, 0));
    jm_buffer_free(&node);
}

int jm_part_folder_open_own(int parent_fd, const char *name)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_uid != geteuid())) {
        close(fd);
        errno = EPERM;
        return -1;
    }
    return fd;
}

static bool is_full(int fd)
{
    struct statvfs space;
    return fstatvfs(fd, &space) == 0 && space.f_blocks > 0 &&
           space.f_bavail * space.f_frsize < LEAST_FREE_BYTES;
}

/* False once someone who was leaving has removed the folder, or handed it over. */
static bool is_in_place(const struct jm_part_folder *folder)
{
    struct stat held, named;
    return fstat(folder->fd, &held) == 0 && lstat(folder->path, &named) == 0 &&
           held.st_ino == named.st_ino;
}

/* -ENOENT means that someone who was leaving removed a folder meanwhile. */
static int try_join(const char *runtime_dir, struct jm_part_folder *folder, struct jm_error *err)
{
    int rc = jm_make_dirs(runtime_dir, 0700, err);
    int runtime_fd = rc < 0 ? rc : jm_runtime_dir_open(runtime_dir, err);
    if (runtime_fd < 0)
        return runtime_fd;
    const char *name = jm_base_name(folder->path);
    if (is_full(runtime_fd))
        rc = jm_fail(err, -ENOSPC, "the runtime folder %s is full", runtime_dir);
    else if ((mkdirat(runtime_fd, name, 0700) < 0 && errno != EEXIST) ||
             (folder->fd = jm_part_folder_open_own(runtime_fd, name)) < 0 ||
             flock(folder->fd, LOCK_SH) < 0 ||
             (folder->holder_fd = openat(folder->fd, HOLDER_LOCK,
                                         O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) < 0)
        rc = jm_fail_errno(err, "cannot write in the runtime folder %s", runtime_dir);
    else if (!is_in_place(folder))
        rc = jm_fail(err, -ENOENT, "the runtime folder %s keeps changing", runtime_dir);
    close(runtime_fd);
    if (rc < 0 && folder->fd >= 0) {
        if (folder->holder_fd >= 0)
            close(folder->holder_fd);
        close(folder->fd);
        folder->fd = folder->holder_fd = -1;
    }
    return rc;
}

int jm_part_folder_join(const char *runtime_dir, const char *job_id, const char *part,
                        struct jm_part_folder *out, struct jm_error *err)
{
    *out = JM_NO_PART_FOLDER;
    if (jm_path(out->path, sizeof out->path, "%s/" JM_PART_PREFIX "%016" PRIx64, runtime_dir,
                jm_hash_text(job_id, jm_hash_text(part, geteuid()))) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the runtime folder's path is too long");
    int rc = -ENOENT;
    for (int tries = 0; tries < JOIN_TRIES && rc == -ENOENT; tries++)
        rc = try_join(runtime_dir, out, err);
    return rc;
}

bool jm_part_folder_adopt(const char *runtime_dir, const char *name, struct jm_part_folder *out)
{
    *out = JM_NO_PART_FOLDER;
    if (!jm_starts_with(name, JM_PART_PREFIX) ||
        jm_path(out->path, sizeof out->path, "%s/%s", runtime_dir, name) < 0 ||
        (out->fd = jm_part_folder_open_own(AT_FDCWD, out->path)) < 0)
        return false;
    if (flock(out->fd, LOCK_EX | LOCK_NB) == 0 && is_in_place(out))
        return true;
    close(out->fd);
    out->fd = -1;
    return false;
}

size_t jm_part_folder_each(const struct jm_part_folder *folder, const char *suffix,
                           void (*visit)(void *context, const char *name), void *context)
{
    /* Without opendir, which would cost four more calls and an allocation at every sample. */
    _Alignas(struct dirent64) char entries[4096];
    size_t count = 0;
    if (folder->fd < 0 || lseek(folder->fd, 0, SEEK_SET) < 0)
        return 0;
    for (long size; (size = syscall(SYS_getdents64, folder->fd, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const char *name = at + offsetof(struct dirent64, d_name);
            unsigned short length;
            memcpy(&length, at + offsetof(struct dirent64, d_reclen), sizeof length);
            at += length;
            if (!jm_ends_with(name, suffix))
                continue;
            count++;
            if (visit)
                visit(context, name);
        }
    }
    return count;
}

static void remove_entry(void *context, const char *name)
{
    const struct jm_part_folder *folder = context;
    if (unlinkat(folder->fd, name, 0) < 0 && name[0] != '.')
        unlinkat(folder->fd, name, AT_REMOVEDIR);
}

bool jm_part_folder_remove(int fd, int parent_fd, const char *name)
{
    struct jm_part_folder folder = {.fd = fd};
    /* A process that outlives the job may be making a segment just now. */
    for (int tries = 0; tries < 3; tries++) {
        jm_part_folder_each(&folder, "", remove_entry, &folder);
        if (unlinkat(parent_fd, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
            return true;
        if (errno != ENOTEMPTY)
            break;
    }
    return false;
}

void jm_part_folder_leave(struct jm_part_folder *folder, bool force)
{
    if (folder->holder_fd >= 0)
        close(folder->holder_fd);
    if (folder->fd < 0)
        return;
    /* Letting go first means that of two who leave together, one finds itself alone. */
    flock(folder->fd, LOCK_UN);
    if (flock(folder->fd, LOCK_EX | LOCK_NB) == 0 &&
        (force || (jm_part_folder_each(folder, ".run", NULL, NULL) == 0 &&
                   !jm_spool_is_waiting(folder->path))) &&
        is_in_place(folder) && !jm_handover_give(folder))
        jm_part_folder_remove(folder->fd, AT_FDCWD, folder->path);
    close(folder->fd);
    folder->fd = folder->holder_fd = -1;
}

bool jm_part_folder_hold(struct jm_part_folder *folder, bool wait)
{
    return folder->holder_fd < 0 || flock(folder->holder_fd, LOCK_EX | (wait ? 0 : LOCK_NB)) == 0;
}

void jm_part_folder_release(struct jm_part_folder *folder)
{
    if (folder->holder_fd >= 0)
        flock(folder->holder_fd, LOCK_UN);
}

static int path_of(const struct jm_part_folder *folder, const char *name, char path[PATH_MAX])
{
    return folder->fd < 0 ? -ENOENT : jm_path(path, PATH_MAX, "%s/%s", folder->path, name);
}

int jm_part_folder_put(const struct jm_part_folder *folder, const char *name, const void *bytes,
                       size_t size, struct jm_error *err)
{
    char path[PATH_MAX];
    int rc = path_of(folder, name, path);
    if (rc < 0)
        return jm_fail(err, rc, "no runtime folder to write %s in", name);
    return jm_replace_file(path, bytes, size, 0600, err);
}

int jm_part_folder_get(const struct jm_part_folder *folder, const char *name, struct jm_buffer *out)
{
    char path[PATH_MAX];
    int rc = path_of(folder, name, path);
    return rc < 0 ? rc : jm_read_file(path, MAX_FILE_BYTES, out, NULL);
}

int jm_part_folder_get_profile(const struct jm_part_folder *folder, const char *name,
                               struct jm_profile *out)
{
    struct jm_buffer bytes = {0};
    int rc = jm_part_folder_get(folder, name, &bytes);
    if (rc == 0)
        rc = jm_profile_decode(bytes.data, bytes.size, out, NULL);
    jm_buffer_free(&bytes);
    return rc;
}
