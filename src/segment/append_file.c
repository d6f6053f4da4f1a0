#include "segment/append_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"

#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
/* Clear of the numbers that programs and shells pick for themselves. */
#define HIGH_FD 700

/* A store to a mapping raises SIGBUS where a server fails, or where a full disk copies on write. */
static bool is_safe_to_map(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    uint32_t type = (uint32_t)system.f_type;
    return type == TMPFS_MAGIC || type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC ||
           type == OVERLAYFS_SUPER_MAGIC;
}

/* Not by fstat, which on NFS waits for all that was written to reach the server. */
static bool is_same_file(const struct jm_append_file *file, int fd)
{
    struct statx brief;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &brief) == 0)
        return brief.stx_ino == file->inode &&
               makedev(brief.stx_dev_major, brief.stx_dev_minor) == file->device;
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_ino == file->inode && status.st_dev == file->device;
}

static int reopen(const struct jm_append_file *file)
{
    int fd = open(file->path, OPEN_FLAGS);
    if (fd < 0)
        return -errno;
    if (is_same_file(file, fd))
        return fd;
    close(fd);
    return -ENOENT;
}

int jm_append_file_create(struct jm_append_file *file, const char *path, unsigned mode)
{
    int fd = open(path, OPEN_FLAGS | O_CREAT | O_EXCL, mode);
    if (fd < 0)
        return -errno;
    struct stat status;
    int rc = fstat(fd, &status) < 0 ? -errno : 0;
    if (rc == 0) {
        /* The job's umask could shut the job itself out. */
        if ((status.st_mode & 0600) != 0600)
            fchmod(fd, status.st_mode | 0600);
        *file = (struct jm_append_file){
            .device = status.st_dev, .inode = status.st_ino, .is_local = is_safe_to_map(fd)};
        jm_copy_text(file->path, sizeof file->path, path);
    }
    close(fd);
    return rc;
}

static void let_go(struct jm_append_file *file)
{
    if (file->mapping)
        munmap(file->mapping, file->mapping_size);
    if (file->fd && is_same_file(file, file->fd))
        close(file->fd);
    file->mapping = file->at = NULL;
    file->room = 0;
    file->fd = 0;
}

/* Touching a hole in a file on a full disk raises SIGBUS. */
static int allocate(int fd, uint64_t start, uint64_t end)
{
    int rc = EINTR;
    for (int tries = 0; rc == EINTR && tries < 100; tries++)
        rc = posix_fallocate(fd, (off_t)start, (off_t)(end - start));
    return -rc;
}

/* The mapping keeps the open file, and so its lock, which tells readers that a writer lives. */
static int map_until(struct jm_append_file *file, uint64_t end)
{
    int fd = reopen(file);
    if (fd < 0)
        return fd;
    uint64_t start = file->size - file->size % (uint64_t)sysconf(_SC_PAGESIZE);
    flock(fd, LOCK_SH | LOCK_NB);
    int rc = allocate(fd, file->size, end);
    char *mapping = rc < 0 ? MAP_FAILED
                           : mmap(NULL, end - start, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_POPULATE, fd, (off_t)start);
    close(fd);
    if (mapping == MAP_FAILED)
        return rc < 0 ? rc : -ENOMEM;
    let_go(file);
    file->mapping = mapping;
    file->mapping_size = end - start;
    file->at = mapping + (file->size - start);
    file->room = end - file->size;
    return 0;
}

/* The job may have closed the descriptor, and opened a file of its own under that number. */
static int keep_open(struct jm_append_file *file)
{
    if (file->fd && is_same_file(file, file->fd))
        return 0;
    file->fd = 0;
    int fd = reopen(file);
    if (fd < 0)
        return fd;
    int kept = fcntl(fd, F_DUPFD_CLOEXEC, HIGH_FD);
    if (kept < 0)
        kept = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    file->fd = kept < 0 ? 0 : kept;
    return kept < 0 ? -EMFILE : 0;
}

static int write_line(struct jm_append_file *file, const char *line, size_t size)
{
    int rc = keep_open(file);
    for (size_t done = 0; rc == 0 && done < size;) {
        ssize_t count = pwrite(file->fd, line + done, size - done, (off_t)(file->size + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            rc = count == 0 ? -EIO : errno == ESTALE ? -ENOENT : -errno;
    }
    /* After a failure, the next line overwrites the torn one. */
    if (rc == 0)
        file->size += size;
    return rc;
}

int jm_append_file_add(struct jm_append_file *file, const char *line, size_t size, size_t ahead)
{
    if (jm_append_file_try(file, line, size))
        return 0;
    /* Growing a file past the limit raises SIGXFSZ, which kills. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || file->size + size > limit.rlim_cur)
        return -EFBIG;
    if (!file->is_local)
        return write_line(file, line, size);
    uint64_t end = file->size + size + ahead;
    int rc = map_until(file, end < limit.rlim_cur ? end : limit.rlim_cur);
    return rc < 0 || jm_append_file_try(file, line, size) ? rc : -EIO;
}

bool jm_append_file_is_gone(const struct jm_append_file *file)
{
    struct stat status;
    if (!file->mapping)
        return false;
    return lstat(file->path, &status) < 0 ? errno == ENOENT : status.st_ino != file->inode;
}

void jm_append_file_close(struct jm_append_file *file)
{
    int fd = file->mapping ? reopen(file) : -1;
    let_go(file);
    if (fd < 0)
        return;
    while (ftruncate(fd, (off_t)file->size) < 0 && errno == EINTR)
        continue;
    close(fd);
}

void jm_append_file_forget(struct jm_append_file *file)
{
    let_go(file);
    file->size = 0;
    file->path[0] = '\0';
}
