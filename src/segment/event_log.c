#include "segment/event_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "segment/entry_writer.h"
#include "segment/event_files.h"
#include "segment/spool.h"

#define FIRST_ROOM_BYTES ((size_t)16 << 10)
#define MAX_WAITING_SPOOLS 256
/* So many may wait however little is free, which is enough for a recorder that keeps up. */
#define FEW_SPOOLS 2

/* Room grows with the log, so that a short one stays small and a busy one seldom stops to grow. */
static size_t room_ahead(const struct jm_event_log *log)
{
    size_t most = JM_SPOOL_MAX_BYTES;
    if (log->spool_dir[0])
        return log->spool_count > 1 ? most : most / 16;
    return log->file.size < most ? FIRST_ROOM_BYTES + log->file.size : most;
}

static int spool_path(const struct jm_event_log *log, uint32_t number, char path[PATH_MAX])
{
    return jm_path(path, PATH_MAX, "%s/%s-%08" PRIx32 JM_SPOOL_SUFFIX, log->spool_dir, log->series,
                   number);
}

static bool still_waits(const struct jm_event_log *log, uint32_t age)
{
    char path[PATH_MAX];
    return log->spool_count >= age && spool_path(log, log->spool_count - age, path) == 0 &&
           access(path, F_OK) == 0;
}

/* The job's data loaders may need the same memory, so a backlog leaves them a quarter of it. */
static bool has_backlog(const struct jm_event_log *log)
{
    struct statvfs space;
    return still_waits(log, MAX_WAITING_SPOOLS) ||
           (still_waits(log, FEW_SPOOLS) && statvfs(log->spool_dir, &space) == 0 &&
            space.f_bavail < space.f_blocks / 4 &&
            space.f_bavail * space.f_frsize < MAX_WAITING_SPOOLS * JM_SPOOL_MAX_BYTES);
}

static int start_file(struct jm_event_log *log, const char *path, const void *header, size_t size)
{
    int rc = jm_append_file_create(&log->file, path, log->spool_dir[0] ? 0600 : 0666);
    if (rc == 0 && (rc = jm_append_file_add(&log->file, header, size, room_ahead(log))) < 0) {
        jm_append_file_forget(&log->file);
        unlink(path);
    }
    return rc;
}

static int start_spool(struct jm_event_log *log)
{
    if (!log->series[0])
        snprintf(log->series, sizeof log->series, "%016" PRIx64 "-%016" PRIx64,
                 (uint64_t)jm_monotonic_ns(), jm_unique_bits());
    char path[PATH_MAX];
    int rc = has_backlog(log) ? -ENOBUFS : spool_path(log, log->spool_count, path);
    struct jm_spool_header header = {.version = JM_SPOOL_VERSION, .writer = jm_process_self()};
    memcpy(header.magic, JM_SPOOL_MAGIC, sizeof header.magic);
    if (rc == 0 && (rc = start_file(log, path, &header, sizeof header)) == 0)
        log->spool_count++;
    return rc;
}

static int start_own_log(struct jm_event_log *log)
{
    char path[PATH_MAX], name[NAME_MAX + 1];
    int rc = jm_event_folder_make(log->state_dir, log->job, path, NULL);
    if (rc < 0)
        return rc;
    jm_own_log_name(name);
    size_t length = strlen(path);
    rc = jm_path(path + length, sizeof path - length, "/%s", name);
    return rc < 0 ? rc : start_file(log, path, JM_EVENT_LOG_HEADER, strlen(JM_EVENT_LOG_HEADER));
}

/* Lets the recorder remove the file once it has copied it. */
static void seal_spool(struct jm_event_log *log)
{
    struct jm_append_file *file = &log->file;
    int fd = file->size ? open(file->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    jm_append_file_forget(file);
    if (fd < 0)
        return;
    const uint32_t sealed = 1;
    while (pwrite(fd, &sealed, sizeof sealed, offsetof(struct jm_spool_header, sealed)) < 0 &&
           errno == EINTR)
        continue;
    close(fd);
}

void jm_event_log_close(struct jm_event_log *log)
{
    if (log->spool_dir[0])
        seal_spool(log);
    else
        jm_append_file_close(&log->file);
}

static bool is_full(const struct jm_event_log *log, size_t size)
{
    const struct jm_append_file *file = &log->file;
    return log->spool_dir[0] &&
           (file->is_local ? size > file->room : file->size + size > JM_SPOOL_MAX_BYTES);
}

static int add_line(struct jm_event_log *log, const char *line, size_t size)
{
    struct jm_append_file *file = &log->file;
    int rc = -EFBIG;
    if (file->size && !is_full(log, size))
        rc = jm_append_file_add(file, line, size, room_ahead(log));
    if (rc != -EFBIG && rc != -ENOENT)
        return rc;
    if (rc == -ENOENT)
        log->marked_name = 0;
    jm_event_log_close(log);
    jm_append_file_forget(file);
    rc = log->spool_dir[0] ? start_spool(log) : start_own_log(log);
    if (rc == 0 && (rc = jm_append_file_add(file, line, size, 0)) < 0) {
        unlink(file->path);
        jm_append_file_forget(file);
    }
    return rc;
}

static void mark_name(struct jm_event_log *log, const char *job_name)
{
    uint64_t hash = jm_hash_text(job_name, 0) | 1;
    char name[NAME_MAX + 1];
    if (hash == log->marked_name || jm_archive_spelling(job_name, name) < 0)
        return;
    log->marked_name = hash;
    if (log->spool_dir[0])
        jm_touch(log->spool_dir, name, JM_NAME_SUFFIX, NULL);
    else
        jm_job_name_mark(log->state_dir, log->job, name, NULL);
}

int jm_event_log_add(struct jm_event_log *log, const char *line, size_t size, const char *job_name)
{
    int rc = jm_append_file_try(&log->file, line, size) ? 0 : add_line(log, line, size);
    if (rc == 0 && job_name)
        mark_name(log, job_name);
    if (rc < 0 && log->spool_dir[0])
        jm_touch(log->spool_dir, JM_SPOOL_LOSS, "", NULL);
    return rc;
}

void jm_event_log_forget(struct jm_event_log *log)
{
    jm_append_file_forget(&log->file);
    log->series[0] = '\0';
    log->spool_count = 0;
    log->marked_name = 0;
}
