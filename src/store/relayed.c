#include "store/relayed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "segment/event_files.h"
#include "store/archive.h"
#include "store/trace_scan.h"

#define COPY_SUFFIX JM_COPY_MARK JM_EVENTS_SUFFIX
#define MAX_NAME_BYTES 200
#define HEAD_BYTES 512
/* A copy that was pruned while its job ran goes on after a hole, which readers have to pass. */
#define MAX_HOLE_BYTES ((uint64_t)1 << 30)

bool jm_is_merged_part(const char *name)
{
    return jm_starts_with(name, JM_MERGED_PREFIX);
}

bool jm_is_relayable_name(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-%+";
    size_t length = strspn(name, allowed);
    return length > 0 && length <= MAX_NAME_BYTES && !name[length] && name[0] != '.' &&
           !jm_is_merged_part(name);
}

static int compare_with_item(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

bool jm_names_have(const struct jm_names *files, const char *name, size_t length,
                   const char *suffix)
{
    char wanted[NAME_MAX + 1];
    return files->count > 0 &&
           jm_path(wanted, sizeof wanted, "%.*s%s", (int)length, name, suffix) == 0 &&
           bsearch(wanted, files->items, files->count, sizeof *files->items, compare_with_item);
}

bool jm_is_counted_log(const struct jm_names *files, const char *name)
{
    return jm_is_part_file(name, JM_EVENTS_SUFFIX) &&
           !(jm_ends_with(name, COPY_SUFFIX) &&
             jm_names_have(files, name, strlen(name) - strlen(COPY_SUFFIX), JM_EVENTS_SUFFIX));
}

static bool has_ended(const struct jm_profile *profile)
{
    return jm_profile_state(profile, 0, NULL) == JM_PART_ENDED;
}

bool jm_profile_is_fresher(const struct jm_profile *a, const struct jm_profile *b)
{
    return a->beat_time == b->beat_time ? has_ended(a) && !has_ended(b)
                                        : a->beat_time > b->beat_time;
}

bool jm_failure_may_pass(int code)
{
    return code == -ENOSPC || code == -EDQUOT || code == -EIO || code == -EROFS ||
           code == -ESTALE || code == -ENOMEM || code == -EMFILE || code == -ENFILE;
}

static int file_path(const char *state_dir, const char *job_id, const char *name,
                     const char *suffix, char path[PATH_MAX], struct jm_error *err)
{
    char dir[PATH_MAX];
    int rc = jm_archive_job_dir(state_dir, job_id, dir, sizeof dir);
    if (rc == 0)
        rc = jm_path(path, PATH_MAX, "%s/%s%s", dir, name, suffix);
    return rc < 0 ? jm_fail(err, rc, "state folder %.200s: %s", state_dir, strerror(-rc)) : 0;
}

/* One that a newer jobmeter wrote stays too. Most often its first lines show that it is older. */
static bool keeps_stored(const char *path, const struct jm_profile *summary)
{
    struct jm_buffer bytes = {0};
    struct jm_profile stored;
    jm_profile_init(&stored);
    int rc = jm_read_file(path, JM_PROFILE_MAX_BYTES, &bytes, NULL);
    if (rc >= 0 && bytes.size > HEAD_BYTES)
        jm_profile_decode(bytes.data, HEAD_BYTES, &stored, NULL);
    bool keeps = false;
    if (rc >= 0 && !(stored.beat_time < summary->beat_time)) {
        jm_profile_free(&stored);
        rc = jm_profile_decode(bytes.data, bytes.size, &stored, NULL);
        keeps = rc == -ENOTSUP || (rc == 0 && jm_profile_is_fresher(&stored, summary));
    }
    jm_profile_free(&stored);
    jm_buffer_free(&bytes);
    return keeps;
}

int jm_summary_save(const char *state_dir, const char *job_id, const char *part,
                    const struct jm_profile *summary, bool syncs, struct jm_error *err)
{
    char path[PATH_MAX];
    int rc = file_path(state_dir, job_id, part, JM_SUMMARY_SUFFIX, path, err);
    if (rc < 0 || keeps_stored(path, summary))
        return rc;
    struct jm_buffer bytes = {0};
    jm_profile_encode(summary, &bytes);
    rc = bytes.failed ? jm_fail(err, -ENOMEM, "no memory for a summary")
                      : jm_archive_replace(state_dir, path, bytes.data, bytes.size, err);
    jm_buffer_free(&bytes);
    return rc == 0 && syncs ? jm_sync_path(path, 1, err) : rc;
}

int jm_log_read_from(const char *state_dir, const char *job_id, const char *log, uint64_t offset,
                     size_t max_bytes, struct jm_buffer *lines)
{
    char path[PATH_MAX];
    jm_buffer_truncate(lines, 0);
    int fd = file_path(state_dir, job_id, log, JM_EVENTS_SUFFIX, path, NULL);
    if (fd < 0 || (fd = jm_trace_open(path, O_RDONLY)) < 0)
        return fd == -ENOENT ? 0 : fd;
    char *room = jm_buffer_reserve(lines, max_bytes);
    ssize_t size = room ? pread(fd, room, max_bytes, (off_t)offset) : -1;
    int rc = !room ? -ENOMEM : size < 0 ? -errno : (size_t)size == max_bytes;
    close(fd);
    if (rc < 0)
        return rc;
    /* So much without a newline is damage, which must not hold up what follows. */
    const char *newline = memrchr(room, '\n', (size_t)size);
    jm_buffer_commit(lines, newline ? (size_t)(newline + 1 - room) : rc ? max_bytes : 0);
    return rc;
}

static int write_at(int fd, const struct jm_event_lines *lines, uint64_t offset)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (offset > (uint64_t)status.st_size + MAX_HOLE_BYTES)
        return -EFBIG;
    int rc = lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno
                                                    : jm_write_all(fd, lines->text, lines->size);
    return rc == 0 && fdatasync(fd) < 0 ? -errno : rc;
}

int jm_log_copy_write(const struct jm_event_lines *lines, uint64_t offset, struct jm_error *err)
{
    char path[PATH_MAX];
    int rc = file_path(lines->state_dir, lines->job_id, lines->log, JM_EVENTS_SUFFIX, path, err);
    if (rc < 0 || access(path, F_OK) == 0)
        return rc;
    if ((rc = jm_event_prepare(lines, err)) < 0 ||
        (rc = file_path(lines->state_dir, lines->job_id, lines->log, COPY_SUFFIX, path, err)) < 0)
        return rc;
    int fd = jm_trace_open(path, O_WRONLY | O_CREAT);
    rc = fd < 0 ? fd : write_at(fd, lines, offset);
    if (fd >= 0)
        close(fd);
    if (rc == 0 && offset == 0)
        rc = jm_sync_path(path, 2, NULL);
    return rc < 0 ? jm_fail(err, rc, "cannot write %.400s: %s", path, strerror(-rc)) : 0;
}
