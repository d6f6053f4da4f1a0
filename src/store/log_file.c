#include "store/log_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    CHUNK_BYTES = 65536,
    SEARCH_DEPTH = 3
};

/* Puts the path before the reader's message. */
static int locate(const char *path, int rc, const struct jm_error *why, struct jm_error *err)
{
    return rc < 0 ? jm_fail(err, rc, "%s: %s", path, why->message) : 0;
}

static int feed_file(const char *path, struct jm_log_reader *reader, struct jm_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return jm_fail_errno(err, "cannot open %s", path);
    char chunk[CHUNK_BYTES];
    struct jm_error why;
    int rc = 0;
    for (ssize_t size; rc == 0 && (size = read(fd, chunk, sizeof chunk)) != 0;) {
        if (size > 0)
            rc =
                locate(path, jm_log_reader_feed(reader, chunk, (size_t)size, NAN, &why), &why, err);
        else if (errno != EINTR)
            rc = jm_fail_errno(err, "cannot read %s", path);
    }
    close(fd);
    return rc < 0 ? rc : locate(path, jm_log_reader_next_file(reader, &why), &why, err);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int is_event_file(const struct dirent *entry)
{
    return is_visible(entry) && strstr(entry->d_name, "tfevents");
}

static void free_list(struct dirent **list, int count)
{
    for (int i = 0; i < count; i++)
        free(list[i]);
    free((void *)list);
}

/* The first two folders that hold event files. */
struct runs {
    char paths[2][PATH_MAX];
    size_t count;
};

static void find_runs(const char *folder, int depth, struct runs *runs)
{
    struct dirent **list = NULL;
    int count = scandir(folder, &list, is_visible, versionsort);
    bool is_run = false;
    for (int i = 0; i < count; i++)
        is_run |= is_event_file(list[i]);
    if (is_run)
        jm_copy_text(runs->paths[runs->count++], PATH_MAX, folder);
    for (int i = 0; i < count && !is_run && depth > 0 && runs->count < 2; i++) {
        char path[PATH_MAX];
        if (jm_path(path, sizeof path, "%s/%s", folder, list[i]->d_name) >= 0)
            find_runs(path, depth - 1, runs);
    }
    free_list(list, count);
}

static int feed_folder(const char *top, struct jm_log_reader *reader, struct jm_error *err)
{
    struct runs runs = {.count = 0};
    if (access(top, R_OK | X_OK) < 0)
        return jm_fail_errno(err, "cannot open %s", top);
    find_runs(top, SEARCH_DEPTH, &runs);
    if (runs.count == 0)
        return jm_fail(err, -ENODATA,
                       "%s is a folder with no TensorBoard event files; name the log itself", top);
    if (runs.count > 1)
        return jm_fail(err, -EINVAL, "%s holds several runs; name one, such as %s or %s", top,
                       runs.paths[0], runs.paths[1]);

    /* An event file's name starts with the time at which it was opened. */
    struct dirent **list = NULL;
    int count = scandir(runs.paths[0], &list, is_event_file, versionsort);
    int rc = count < 0 ? jm_fail_errno(err, "cannot open %s", runs.paths[0]) : 0;
    for (int i = 0; i < count && rc == 0; i++) {
        char path[PATH_MAX];
        if (jm_path(path, sizeof path, "%s/%s", runs.paths[0], list[i]->d_name) < 0)
            rc = jm_fail(err, -ENAMETOOLONG, "a path under %s is too long", top);
        else
            rc = feed_file(path, reader, err);
    }
    free_list(list, count);
    return rc;
}

int jm_log_file_read(const char *path, struct jm_log_reader *reader, struct jm_error *err)
{
    struct jm_error why;
    int rc = is_folder(path) ? feed_folder(path, reader, err) : feed_file(path, reader, err);
    return rc < 0 ? rc : locate(path, jm_log_reader_finish(reader, &why), &why, err);
}
