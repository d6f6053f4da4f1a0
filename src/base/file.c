#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
/* The files that are read at each sample are spared a call for their size. */
#define SMALL_FILE_BYTES 65536

int jm_path(char *path, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, size, format, args);
    va_end(args);
    return length < 0 || (size_t)length >= size ? -ENAMETOOLONG : 0;
}

int jm_read_text(const char *dir, const char *name, char *text, size_t size, struct jm_error *err)
{
    char path[PATH_MAX];
    text[0] = '\0';
    if (jm_path(path, sizeof path, "%s/%s", dir, name) < 0)
        return jm_fail(err, -ENAMETOOLONG, "path too long: %s/%s", dir, name);
    int fd = open(path, READ_FLAGS);
    if (fd < 0)
        return jm_fail_errno(err, "%s", path);
    ssize_t length = read(fd, text, size - 1);
    int rc = length < 0 ? jm_fail_errno(err, "%s", path) : (int)length;
    close(fd);
    if (length > 0)
        text[length] = '\0';
    return rc;
}

static bool is_larger(int fd, size_t max_bytes)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (uint64_t)status.st_size > max_bytes;
}

int jm_read_fd(int fd, size_t max_bytes, struct jm_buffer *out)
{
    jm_buffer_truncate(out, 0);
    for (;;) {
        char *room = jm_buffer_reserve(out, 2048);
        if (!room)
            return -ENOMEM;
        ssize_t length = pread(fd, room, out->capacity - out->size - 1, (off_t)out->size);
        if (length == 0)
            return 0;
        if (length < 0 && errno != EINTR)
            return -errno;
        if (length > 0)
            jm_buffer_commit(out, (size_t)length);
        if (out->size > max_bytes || (out->size > SMALL_FILE_BYTES && is_larger(fd, max_bytes)))
            return -EFBIG;
    }
}

int jm_read_file(const char *path, size_t max_bytes, struct jm_buffer *out, struct jm_error *err)
{
    int fd = open(path, READ_FLAGS);
    if (fd < 0)
        return jm_fail_errno(err, "%s", path);
    int rc = jm_read_fd(fd, max_bytes, out);
    close(fd);
    if (rc == -EFBIG)
        return jm_fail(err, rc, "%s: larger than the limit of %zu bytes", path, max_bytes);
    return rc < 0 ? jm_fail(err, rc, "%s: %s", path, strerror(-rc)) : 0;
}

int jm_write_all(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes; size > 0;) {
        ssize_t written = write(fd, at, size);
        if (written < 0 && errno != EINTR)
            return -errno;
        if (written > 0) {
            at += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

int jm_replace_file(const char *path, const void *bytes, size_t size, mode_t mode,
                    struct jm_error *err)
{
    const char *slash = strrchr(path, '/');
    int dir_length = slash ? (int)(slash + 1 - path) : 0;
    char draft[PATH_MAX];
    if (jm_path(draft, sizeof draft, "%.*s.%016" PRIx64 ".tmp", dir_length, path,
                jm_unique_bits()) < 0)
        return jm_fail(err, -ENAMETOOLONG, "path too long: %s", path);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return jm_fail_errno(err, "cannot write %s", path);
    int rc = jm_write_all(fd, bytes, size);
    /* NFS reports a full disk only on close. */
    if (close(fd) < 0 && rc == 0)
        rc = -errno;
    if (rc == 0 && rename(draft, path) < 0)
        rc = -errno;
    if (rc == 0)
        return 0;
    unlink(draft);
    return jm_fail(err, rc, "cannot write %s: %s", path, strerror(-rc));
}

int jm_sync_path(const char *path, int levels, struct jm_error *err)
{
    char name[PATH_MAX];
    if (jm_path(name, sizeof name, "%s", path) < 0)
        return jm_fail(err, -ENAMETOOLONG, "path too long: %s", path);
    for (int i = 0; i < levels + 2 && name[0]; i++) {
        int fd = open(name, READ_FLAGS);
        /* Some file systems cannot sync a folder. */
        int rc = fd < 0 || (fsync(fd) < 0 && errno != EINVAL)
                     ? jm_fail_errno(err, "cannot sync %s", name)
                     : 0;
        if (fd >= 0)
            close(fd);
        char *slash = strrchr(name, '/');
        if (rc < 0 || !slash)
            return rc;
        *slash = '\0';
    }
    return 0;
}

static int make_dir(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0)
        return 0;
    int rc = -errno;
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
    return rc;
}

int jm_make_dirs(const char *path, mode_t mode, struct jm_error *err)
{
    int rc = make_dir(path, mode);
    char parent[PATH_MAX];
    if (rc == -ENOENT && path[0] && jm_path(parent, sizeof parent, "%s", path) == 0) {
        for (char *slash = parent; (slash = strchr(slash + 1, '/'));) {
            *slash = '\0';
            rc = make_dir(parent, mode);
            *slash = '/';
            if (rc < 0)
                break;
        }
        if (rc == 0)
            rc = make_dir(path, mode);
    }
    return rc < 0 ? jm_fail(err, rc, "cannot make the folder %s: %s", path, strerror(-rc)) : 0;
}
