#include "store/spool_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/watcher.h"
#include "segment/entry_writer.h"
#include "segment/event_files.h"
#include "segment/spool.h"
#include "store/archive_folder.h"

#define LOCK_FILE "events.lock"
#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
#define FIRST_READ_BYTES ((size_t)16 << 10)
#define MAX_KEPT_BYTES (32 << 20)
#define HEADER_BYTES (sizeof JM_EVENT_LOG_HEADER - 1)

struct copying {
    int folder;
    const char *state_dir;
    char job[NAME_MAX + 1];
    char path[PATH_MAX]; /* Of the log. */
    struct jm_buffer lines;
    off_t kept_bytes; /* Of the files that wait for a daemon. */
    struct jm_error *err;
};

struct spool {
    int fd;
    struct jm_spool_header header;
};

/* False for one that is still being made, is damaged, or has another version. */
static bool read_header(struct spool *spool)
{
    struct jm_spool_header *header = &spool->header;
    return pread(spool->fd, header, sizeof *header, 0) == sizeof *header &&
           memcmp(header->magic, JM_SPOOL_MAGIC, sizeof header->magic) == 0 &&
           header->version == JM_SPOOL_VERSION && header->progress.copied <= INT32_MAX;
}

static bool open_spool(int folder, const char *name, struct spool *out)
{
    if (!jm_ends_with(name, JM_SPOOL_SUFFIX) || (out->fd = openat(folder, name, OPEN_FLAGS)) < 0)
        return false;
    if (read_header(out))
        return true;
    close(out->fd);
    return false;
}

/* A byte changes once, from NUL, so a line with no NUL in it is whole however the read raced. */
static int read_new_lines(const struct spool *spool, struct jm_buffer *lines)
{
    jm_buffer_truncate(lines, 0);
    uint64_t start = sizeof spool->header + spool->header.progress.copied;
    for (size_t wanted = FIRST_READ_BYTES; lines->size <= 2 * JM_SPOOL_MAX_BYTES; wanted *= 2) {
        char *room = jm_buffer_reserve(lines, wanted);
        if (!room)
            return -ENOMEM;
        ssize_t count = pread(spool->fd, room, wanted, (off_t)(start + lines->size));
        if (count < 0)
            return -errno;
        size_t written = strnlen(room, (size_t)count);
        jm_buffer_commit(lines, written);
        if (written < wanted)
            break;
    }
    const char *last = memrchr(lines->data, '\n', lines->size);
    jm_buffer_truncate(lines, last ? (size_t)(last + 1 - lines->data) : 0);
    return 0;
}

int jm_spool_read(int fd, size_t offset, struct jm_buffer *lines)
{
    struct spool spool = {.fd = fd};
    if (!read_header(&spool))
        return -EBADMSG;
    spool.header.progress.copied = offset;
    return read_new_lines(&spool, lines);
}

static int write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
    return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : jm_write_all(fd, bytes, size);
}

static int note(const struct spool *spool)
{
    return write_at(spool->fd, offsetof(struct jm_spool_header, progress), &spool->header.progress,
                    sizeof spool->header.progress);
}

/* Makes the log end in a whole line, which one cut off by a lost node does not. */
static int find_end(int log, uint64_t *size)
{
    if (*size < HEADER_BYTES)
        return write_at(log, 0, JM_EVENT_LOG_HEADER, *size = HEADER_BYTES);
    char last;
    if (pread(log, &last, 1, (off_t)(*size - 1)) != 1)
        return -EIO;
    return last == '\n' ? 0 : write_at(log, (*size)++, "\n", 1);
}

/* The intent is noted first. Whoever finds it unfinished writes the same bytes to the same place,
 * which a reader cannot tell from their being written once. */
static int write_lines(int log, struct spool *spool, struct jm_buffer *lines)
{
    struct jm_spool_progress *progress = &spool->header.progress;
    struct stat status;
    if (fstat(log, &status) < 0)
        return -errno;
    uint64_t size = (uint64_t)status.st_size;
    int rc = 0;
    if (progress->copying > progress->copied && progress->archive_offset <= size) {
        jm_buffer_truncate(lines, progress->copying - progress->copied);
    } else if ((rc = find_end(log, &size)) == 0) {
        progress->copying = progress->copied + lines->size;
        progress->archive_offset = size;
        rc = note(spool);
    }
    return rc < 0 ? rc : write_at(log, progress->archive_offset, lines->data, lines->size);
}

static int open_log(const struct copying *copying)
{
    int log = open(copying->path, OPEN_FLAGS | O_CREAT, 0666);
    if (log < 0 && (errno == ENOENT || errno == ESTALE)) {
        char folder[PATH_MAX];
        int rc = jm_event_folder_make(copying->state_dir, copying->job, folder, copying->err);
        if (rc < 0)
            return rc;
        log = open(copying->path, OPEN_FLAGS | O_CREAT, 0666);
    }
    return log < 0 ? jm_fail_errno(copying->err, "cannot write %s", copying->path) : log;
}

static int copy_lines(struct copying *copying, struct spool *spool)
{
    int rc = read_new_lines(spool, &copying->lines);
    if (rc < 0)
        return jm_fail(copying->err, rc, "cannot read the job's events: %s", strerror(-rc));
    if (copying->lines.size == 0)
        return 0;
    int log = open_log(copying);
    if (log < 0)
        return log;
    rc = write_lines(log, spool, &copying->lines);
    /* Only closing shows them to other hosts, and tells of a full disk on NFS. */
    if (close(log) < 0 && rc == 0)
        rc = -errno;
    if (rc == 0) {
        spool->header.progress.copied = spool->header.progress.copying;
        rc = note(spool);
    }
    return rc < 0
               ? jm_fail(copying->err, rc, "cannot write %.400s: %s", copying->path, strerror(-rc))
               : 0;
}

static int finish_interrupted(struct copying *copying, const char *name)
{
    struct spool spool;
    if (!open_spool(copying->folder, name, &spool))
        return 0;
    const struct jm_spool_progress *progress = &spool.header.progress;
    int rc = progress->copying > progress->copied ? copy_lines(copying, &spool) : 0;
    close(spool.fd);
    return rc;
}

static void weigh_kept(struct copying *copying, const char *name)
{
    struct stat status;
    if (jm_ends_with(name, JM_SPOOL_KEPT_SUFFIX) && fstatat(copying->folder, name, &status, 0) == 0)
        copying->kept_bytes += status.st_size;
}

static void retire(struct copying *copying, const char *name)
{
    char kept[NAME_MAX + 1];
    if (copying->kept_bytes < MAX_KEPT_BYTES && jm_part_is_watched(copying->folder) &&
        jm_path(kept, sizeof kept, "%s" JM_SPOOL_KEPT_SUFFIX, name) == 0 &&
        renameat(copying->folder, name, copying->folder, kept) == 0)
        weigh_kept(copying, kept);
    else
        unlinkat(copying->folder, name, 0);
}

static int copy_spool(struct copying *copying, const char *name)
{
    struct spool spool;
    if (!open_spool(copying->folder, name, &spool))
        return 0;
    /* Asked before reading, so that the read is final. */
    bool is_final = spool.header.sealed || (flock(spool.fd, LOCK_EX | LOCK_NB) == 0 &&
                                            jm_process_is_gone(spool.header.writer));
    flock(spool.fd, LOCK_UN);
    int rc = copy_lines(copying, &spool);
    if (rc == 0 && is_final)
        retire(copying, name);
    close(spool.fd);
    return rc;
}

static int copy_name(const struct copying *copying, const char *file)
{
    if (!jm_ends_with(file, JM_NAME_SUFFIX))
        return 0;
    char name[NAME_MAX + 1];
    jm_copy_text(name, strlen(file) - strlen(JM_NAME_SUFFIX) + 1, file);
    int rc = jm_job_name_mark(copying->state_dir, copying->job, name, copying->err);
    if (rc == 0)
        unlinkat(copying->folder, file, 0);
    return rc;
}

static int copy_all(struct copying *copying, const struct jm_names *names)
{
    int rc = 0;
    for (size_t i = 0; i < names->count; i++)
        weigh_kept(copying, names->items[i]);
    for (size_t i = 0; i < names->count && rc == 0; i++)
        rc = finish_interrupted(copying, names->items[i]);
    for (size_t i = 0; i < names->count && rc == 0; i++)
        rc = copy_spool(copying, names->items[i]);
    for (size_t i = 0; i < names->count && rc == 0; i++)
        rc = copy_name(copying, names->items[i]);
    return rc;
}

int jm_spool_copy(const char *folder, const char *state_dir, const char *job_id, const char *part,
                  struct jm_error *err)
{
    struct copying copying = {.state_dir = state_dir, .err = err};
    if (jm_archive_spelling(job_id, copying.job) < 0 ||
        jm_path(copying.path, sizeof copying.path, "%s/" JM_JOBS_FOLDER "/%s/%s" JM_EVENTS_SUFFIX,
                state_dir, copying.job, part) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    struct jm_names names;
    if ((copying.folder = jm_folder_read(AT_FDCWD, folder, 0, &names)) < 0)
        return jm_fail(err, copying.folder, "cannot read %s: %s", folder,
                       strerror(-copying.folder));
    /* Not the holder's lock, which is given up though its worker is still stuck in a write. */
    int lock = openat(copying.folder, LOCK_FILE, OPEN_FLAGS | O_CREAT, 0600), rc = 0;
    if (lock < 0) {
        rc = jm_fail_errno(err, "cannot write in %s", folder);
    } else {
        if (flock(lock, LOCK_EX | LOCK_NB) == 0)
            rc = copy_all(&copying, &names);
        close(lock);
    }
    close(copying.folder);
    jm_names_free(&names);
    jm_buffer_free(&copying.lines);
    return rc;
}

void jm_spool_glance(const char *folder, uint64_t *mark, size_t *steps)
{
    struct jm_names names;
    struct jm_buffer lines = {0};
    int fd = jm_folder_read(AT_FDCWD, folder, 0, &names);
    *mark = *steps = 0;
    for (size_t i = 0; i < names.count; i++) {
        struct spool spool;
        if (!open_spool(fd, names.items[i], &spool))
            continue;
        read_new_lines(&spool, &lines);
        *mark += jm_hash_text(names.items[i], spool.header.progress.copied + lines.size);
        for (const char *at = jm_buffer_text(&lines);
             *steps < 2 && (at = strstr(at, "\"step_count\"")); at++)
            ++*steps;
        close(spool.fd);
    }
    if (fd >= 0)
        close(fd);
    jm_names_free(&names);
    jm_buffer_free(&lines);
}

bool jm_spool_is_waiting(const char *folder)
{
    struct jm_names names;
    struct jm_buffer lines = {0};
    int fd = jm_folder_read(AT_FDCWD, folder, 0, &names);
    bool waiting = false;
    for (size_t i = 0; i < names.count && !waiting; i++) {
        struct spool spool;
        if (!open_spool(fd, names.items[i], &spool))
            continue;
        waiting = read_new_lines(&spool, &lines) == 0 && lines.size > 0;
        close(spool.fd);
    }
    if (fd >= 0)
        close(fd);
    jm_names_free(&names);
    jm_buffer_free(&lines);
    return waiting;
}
