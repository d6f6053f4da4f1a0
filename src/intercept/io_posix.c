/* The POSIX functions. On a 64-bit machine, NAME64 is NAME under another symbol. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "intercept/io_export.h"
#include "intercept/io_mounts.h"
#include "intercept/io_record.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ON_FD(type, name, function, parameters, arguments, bytes, request) \
    JM_IO_WRAP(type, name, parameters)                                     \
    {                                                                      \
        unsigned mount = jm_io_mount_of(fd);                               \
        if (mount == JM_IO_NO_FILE)                                        \
            return JM_IO_NEXT(name) arguments;                             \
        uint64_t start = jm_ticks();                                       \
        type result = JM_IO_NEXT(name) arguments;                          \
        jm_io_count(JM_IO_##function, mount, fd, start, bytes, request);   \
        return result;                                                     \
    }

static inline uint64_t moved(ssize_t result)
{
    return result > 0 ? (uint64_t)result : 0;
}

#define DATA(name, function, parameters, arguments) \
    ON_FD(ssize_t, name, function, parameters, arguments, moved(result), moved(result))
#define OTHER(type, name, function, parameters, arguments) \
    ON_FD(type, name, function, parameters, arguments, 0, JM_IO_NO_DATA)

#define PLAIN(name, function) \
    DATA(name, function, (int fd, void *data, size_t size), (fd, data, size))
#define AT(name, function) \
    DATA(name, function, (int fd, void *data, size_t size, off_t at), (fd, data, size, at))
#define AT_CHECKED(name)                                                        \
    DATA(name, PREAD, (int fd, void *data, size_t size, off_t at, size_t room), \
         (fd, data, size, at, room))
#define VECTOR(name, function) \
    DATA(name, function, (int fd, const struct iovec *parts, int count), (fd, parts, count))
#define VECTOR_AT(name, function)                                                  \
    DATA(name, function, (int fd, const struct iovec *parts, int count, off_t at), \
         (fd, parts, count, at))
#define VECTOR_FLAGS(name, function)                                                          \
    DATA(name, function, (int fd, const struct iovec *parts, int count, off_t at, int flags), \
         (fd, parts, count, at, flags))

/* Looking the descriptor up is the wrapper's own time, so the start moves by as much. */
static int opened(int fd, uint64_t start)
{
    uint64_t end = jm_ticks();
    unsigned mount = fd < 0 ? JM_IO_UNKNOWN_MOUNT : jm_io_look_up(fd);
    jm_io_count(JM_IO_OPEN, mount, -1, start + (jm_ticks() - end), 0, JM_IO_NO_DATA);
    return fd;
}

#define OPEN(name, parameters, arguments)                 \
    JM_IO_WRAP(int, name, parameters)                     \
    {                                                     \
        uint64_t start = jm_ticks();                      \
        return opened(JM_IO_NEXT(name) arguments, start); \
    }
#define OPEN_WITH_MODE(name, parameters, arguments)                            \
    JM_IO_WRAP(int, name, parameters)                                          \
    {                                                                          \
        va_list rest;                                                          \
        va_start(rest, flags);                                                 \
        bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE; \
        mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                     \
        va_end(rest);                                                          \
        uint64_t start = jm_ticks();                                           \
        return opened(JM_IO_NEXT(name) arguments, start);                      \
    }

#define STAT(name, folder, parameters, arguments)                                          \
    JM_IO_WRAP(int, name, parameters)                                                      \
    {                                                                                      \
        uint64_t start = jm_ticks();                                                       \
        int result = JM_IO_NEXT(name) arguments;                                           \
        unsigned mount = result ? JM_IO_UNKNOWN_MOUNT                                      \
                                : jm_io_mount_at(folder, path, out->st_dev, out->st_mode); \
        jm_io_count(JM_IO_STAT, mount, -1, start, 0, JM_IO_NO_DATA);                       \
        return result;                                                                     \
    }
#define STAT_PATH(name) STAT(name, AT_FDCWD, (const char *path, struct stat *out), (path, out))
#define STAT_AT(name)                                                               \
    STAT(name, folder, (int folder, const char *path, struct stat *out, int flags), \
         (folder, path, out, flags))
#define OLD_STAT_PATH(name) \
    STAT(name, AT_FDCWD, (int version, const char *path, struct stat *out), (version, path, out))

/* The time goes to the target. */
#define COPY(name, function, parameters, arguments)                                     \
    JM_IO_WRAP(ssize_t, name, parameters)                                               \
    {                                                                                   \
        unsigned source = jm_io_mount_of(from), target = jm_io_mount_of(to);            \
        uint64_t start = jm_ticks();                                                    \
        ssize_t result = JM_IO_NEXT(name) arguments;                                    \
        jm_io_count(JM_IO_##function, target, to, start, moved(result), moved(result)); \
        jm_io_count_untimed(JM_IO_COPY_SOURCE, source, moved(result));                  \
        return result;                                                                  \
    }

/* These count nothing, but give the descriptor `to` another meaning. */
#define REPLACE(name, parameters, arguments)     \
    JM_IO_WRAP(int, name, parameters)            \
    {                                            \
        int result = JM_IO_NEXT(name) arguments; \
        jm_io_forget(to);                        \
        return result;                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
PLAIN(read, READ)
PLAIN(write, WRITE)
DATA(__read_chk, READ, (int fd, void *data, size_t size, size_t room), (fd, data, size, room))
AT(pread, PREAD)
AT(pread64, PREAD)
AT_CHECKED(__pread_chk)
AT_CHECKED(__pread64_chk)
AT(pwrite, PWRITE)
AT(pwrite64, PWRITE)
VECTOR(readv, READV)
VECTOR(writev, WRITEV)
VECTOR_AT(preadv, PREADV)
VECTOR_AT(preadv64, PREADV)
VECTOR_AT(pwritev, PWRITEV)
VECTOR_AT(pwritev64, PWRITEV)
VECTOR_FLAGS(preadv2, PREADV2)
VECTOR_FLAGS(preadv64v2, PREADV2)
VECTOR_FLAGS(pwritev2, PWRITEV2)
VECTOR_FLAGS(pwritev64v2, PWRITEV2)
COPY(sendfile, SENDFILE, (int to, int from, off_t *at, size_t size), (to, from, at, size))
COPY(sendfile64, SENDFILE, (int to, int from, off_t *at, size_t size), (to, from, at, size))
COPY(copy_file_range, COPY_RANGE,
     (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags),
     (from, from_at, to, to_at, size, flags))

OTHER(int, fsync, FSYNC, (int fd), (fd))
OTHER(int, fdatasync, FDATASYNC, (int fd), (fd))
OTHER(int, sync_file_range, SYNC_RANGE, (int fd, off_t at, off_t size, unsigned flags),
      (fd, at, size, flags))
OTHER(off_t, lseek, SEEK, (int fd, off_t at, int whence), (fd, at, whence))
OTHER(off_t, lseek64, SEEK, (int fd, off_t at, int whence), (fd, at, whence))
OTHER(int, ftruncate, TRUNCATE, (int fd, off_t size), (fd, size))
OTHER(int, ftruncate64, TRUNCATE, (int fd, off_t size), (fd, size))
OTHER(int, fallocate, ALLOCATE, (int fd, int mode, off_t at, off_t size), (fd, mode, at, size))
OTHER(int, fallocate64, ALLOCATE, (int fd, int mode, off_t at, off_t size), (fd, mode, at, size))
OTHER(int, posix_fallocate, ALLOCATE, (int fd, off_t at, off_t size), (fd, at, size))
OTHER(int, posix_fallocate64, ALLOCATE, (int fd, off_t at, off_t size), (fd, at, size))

OPEN_WITH_MODE(open, (const char *path, int flags, ...), (path, flags, mode))
OPEN_WITH_MODE(open64, (const char *path, int flags, ...), (path, flags, mode))
OPEN_WITH_MODE(openat, (int folder, const char *path, int flags, ...), (folder, path, flags, mode))
OPEN_WITH_MODE(openat64, (int folder, const char *path, int flags, ...), (folder, path, flags, mode))
OPEN(__open_2, (const char *path, int flags), (path, flags))
OPEN(__open64_2, (const char *path, int flags), (path, flags))
OPEN(__openat_2, (int folder, const char *path, int flags), (folder, path, flags))
OPEN(__openat64_2, (int folder, const char *path, int flags), (folder, path, flags))
OPEN(creat, (const char *path, mode_t mode), (path, mode))
OPEN(creat64, (const char *path, mode_t mode), (path, mode))
OPEN(mkstemp, (char *pattern), (pattern))
OPEN(mkstemp64, (char *pattern), (pattern))

#if __GLIBC_PREREQ(2, 33)
STAT_PATH(stat)
STAT_PATH(stat64)
STAT_PATH(lstat)
STAT_PATH(lstat64)
STAT_AT(fstatat)
STAT_AT(fstatat64)
OTHER(int, fstat, STAT, (int fd, struct stat *out), (fd, out))
OTHER(int, fstat64, STAT, (int fd, struct stat *out), (fd, out))
#else
OLD_STAT_PATH(__xstat)
OLD_STAT_PATH(__xstat64)
OLD_STAT_PATH(__lxstat)
OLD_STAT_PATH(__lxstat64)
OTHER(int, __fxstat, STAT, (int version, int fd, struct stat *out), (version, fd, out))
OTHER(int, __fxstat64, STAT, (int version, int fd, struct stat *out), (version, fd, out))
#endif

REPLACE(dup2, (int from, int to), (from, to))
REPLACE(dup3, (int from, int to, int flags), (from, to, flags))

JM_IO_WRAP(int, statx, (int folder, const char *path, int flags, unsigned mask, struct statx *out))
/* clang-format on */
{
    uint64_t start = jm_ticks();
    int result = JM_IO_NEXT(statx)(folder, path, flags, mask, out);
    unsigned mount = JM_IO_UNKNOWN_MOUNT;
    if (result == 0)
        mount = jm_io_mount_at(folder, path, makedev(out->stx_dev_major, out->stx_dev_minor),
                               out->stx_mode);
    jm_io_count(JM_IO_STATX, mount, -1, start, 0, JM_IO_NO_DATA);
    return result;
}

/* One that was never used is not looked up: some programs close every number there is. */
JM_IO_WRAP(int, close, (int fd))
{
    unsigned mount = jm_io_forget(fd);
    if (mount == JM_IO_NO_FILE)
        return JM_IO_NEXT(close)(fd);
    uint64_t start = jm_ticks();
    int result = JM_IO_NEXT(close)(fd);
    jm_io_count(JM_IO_CLOSE, mount, -1, start, 0, JM_IO_NO_DATA);
    return result;
}

/* A folder's stream starts with its descriptor. dirfd() would not accept NULL, as closedir does. */
JM_IO_WRAP(int, closedir, (int *folder))
{
    if (folder)
        jm_io_forget(*folder);
    return JM_IO_NEXT(closedir)(folder);
}

#if __GLIBC_PREREQ(2, 34)
JM_IO_WRAP(int, close_range, (unsigned first, unsigned last, int flags))
{
    jm_io_forget_range(first, last);
    return JM_IO_NEXT(close_range)(first, last, flags);
}

JM_IO_WRAP(void, closefrom, (int first))
{
    jm_io_forget_range(first > 0 ? (unsigned)first : 0, UINT_MAX);
    JM_IO_NEXT(closefrom)(first);
}
#endif
