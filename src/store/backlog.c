#include "store/backlog.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/tfrecord.h"

#define VERSION 1
#define REQUEST_MAGIC "jobmeter-request"
#define CLOCK_MAGIC "jobmeter-clock"
#define FILE_BYTES_MAX (64 << 20)

/* Reads `before` and then a number, and moves past them. */
static bool scan(const char **at, const char *before, uint64_t *number)
{
    if (!jm_starts_with(*at, before))
        return false;
    const char *digits = *at + strlen(before);
    size_t size = strspn(digits, "0123456789");
    *number = strtoull(digits, NULL, 10);
    *at = digits + size;
    return size > 0 && size <= 18;
}

static int request_path(char *path, const char *folder, struct jm_backlog_item item,
                        struct jm_error *err)
{
    int rc =
        jm_path(path, PATH_MAX, "%s/%012" PRIu64 "-%zu.request", folder, item.serial, item.points);
    return rc < 0 ? jm_fail(err, rc, "%s: the path is too long", folder) : 0;
}

static int clock_path(char *path, const char *folder, struct jm_error *err)
{
    int rc = jm_path(path, PATH_MAX, "%s/clock", folder);
    return rc < 0 ? jm_fail(err, rc, "%s: the path is too long", folder) : 0;
}

static bool identify(DIR *dir, const char *name, struct jm_backlog_item *item)
{
    const char *at = name;
    uint64_t points;
    struct stat status;
    if (!scan(&at, "", &item->serial) || !scan(&at, "-", &points) || strcmp(at, ".request") != 0 ||
        fstatat(dirfd(dir), name, &status, 0) < 0)
        return false;
    item->points = points;
    item->bytes = (size_t)status.st_size;
    return true;
}

static int by_serial(const void *left, const void *right)
{
    const struct jm_backlog_item *a = left, *b = right;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

int jm_backlog_list(const char *folder, struct jm_backlog_item **items, size_t *count,
                    struct jm_error *err)
{
    *items = NULL;
    *count = 0;
    DIR *dir = opendir(folder);
    if (!dir)
        return errno == ENOENT ? 0 : jm_fail_errno(err, "cannot list %s", folder);
    int rc = 0;
    for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));) {
        struct jm_backlog_item item = {0}, *added;
        if (entry->d_name[0] == '.')
            unlinkat(dirfd(dir), entry->d_name, 0);
        if (!identify(dir, entry->d_name, &item))
            continue;
        if ((added = JM_ARRAY_PUSH(*items, *count)))
            *added = item;
        else
            rc = jm_fail(err, -ENOMEM, "no memory to list %s", folder);
    }
    closedir(dir);
    if (*count > 1)
        qsort(*items, *count, sizeof **items, by_serial);
    return rc;
}

/* Frees `file`. */
static int put_file(const char *folder, const char *path, struct jm_buffer *file,
                    struct jm_error *err)
{
    int rc = file->failed ? jm_fail(err, -ENOMEM, "no memory to write %s", path)
                          : jm_replace_file(path, file->data, file->size, 0600, err);
    if (rc == -ENOENT && (rc = jm_make_dirs(folder, 0700, err)) >= 0)
        rc = jm_replace_file(path, file->data, file->size, 0600, err);
    jm_buffer_free(file);
    return rc;
}

static int damaged(const char *path, struct jm_error *err)
{
    return jm_fail(err, -EBADMSG, "%s is damaged", path);
}

/* Leaves `*at` after the time. */
static int get_file(const char *path, const char *magic, struct jm_buffer *file, const char **at,
                    int64_t *time_ms, struct jm_error *err)
{
    int rc = jm_read_file(path, FILE_BYTES_MAX, file, err);
    if (rc < 0)
        return rc;
    uint64_t version, time;
    *at = jm_buffer_text(file);
    if (!scan(at, magic, &version))
        return damaged(path, err);
    if (version > VERSION)
        return jm_fail(err, -EPROTONOSUPPORT, "%s is from a newer jobmeter", path);
    if (!scan(at, " ", &time))
        return damaged(path, err);
    *time_ms = (int64_t)time;
    return 0;
}

int jm_backlog_write(const char *folder, struct jm_backlog_item item, const struct jm_buffer *body,
                     struct jm_error *err)
{
    char path[PATH_MAX];
    int rc = request_path(path, folder, item, err);
    if (rc < 0)
        return rc;
    struct jm_buffer file = {0};
    jm_buffer_printf(&file, REQUEST_MAGIC " %d %" PRId64 " %" PRIu32 "\n", VERSION, item.time_ms,
                     jm_crc32c(body->data, body->size));
    jm_buffer_append(&file, body->data, body->size);
    return put_file(folder, path, &file, err);
}

int jm_backlog_read(const char *folder, struct jm_backlog_item *item, struct jm_buffer *body,
                    struct jm_error *err)
{
    char path[PATH_MAX];
    const char *at;
    uint64_t checksum;
    int rc = request_path(path, folder, *item, err);
    if (rc < 0 || (rc = get_file(path, REQUEST_MAGIC " ", body, &at, &item->time_ms, err)) < 0)
        return rc;
    if (!scan(&at, " ", &checksum) || *at++ != '\n')
        return damaged(path, err);
    size_t size = (size_t)(body->data + body->size - at);
    memmove(body->data, at, size);
    jm_buffer_truncate(body, size);
    return jm_crc32c(body->data, size) == checksum ? 0 : damaged(path, err);
}

int jm_backlog_remove(const char *folder, struct jm_backlog_item item, struct jm_error *err)
{
    char path[PATH_MAX];
    int rc = request_path(path, folder, item, err);
    if (rc == 0 && unlink(path) < 0 && errno != ENOENT && errno != ENOTDIR)
        rc = jm_fail_errno(err, "cannot remove %s", path);
    return rc;
}

int jm_backlog_write_clock(const char *folder, int64_t time_ms, struct jm_error *err)
{
    char path[PATH_MAX];
    int rc = clock_path(path, folder, err);
    if (rc < 0)
        return rc;
    struct jm_buffer file = {0};
    jm_buffer_printf(&file, CLOCK_MAGIC " %d %" PRId64 "\n", VERSION, time_ms);
    return put_file(folder, path, &file, err);
}

int jm_backlog_read_clock(const char *folder, int64_t *time_ms, struct jm_error *err)
{
    char path[PATH_MAX];
    const char *at;
    struct jm_buffer file = {0};
    *time_ms = 0;
    int rc = clock_path(path, folder, err);
    if (rc == 0)
        rc = get_file(path, CLOCK_MAGIC " ", &file, &at, time_ms, err);
    jm_buffer_free(&file);
    return rc == -ENOENT ? 0 : rc;
}
