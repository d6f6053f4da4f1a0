#include "store/event_skim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/entry.h"
#include "segment/event_files.h"
#include "store/archive.h"
#include "store/archive_folder.h"
#include "store/event_archive.h"
#include "store/relayed.h"

/* Read at each end of a log. */
#define END_BYTES ((off_t)65536)

/* A line that the cut has torn passes for damage, and so is skipped. */
static int read_lines(int fd, off_t offset, off_t size, char *bytes, struct jm_event_sink sink)
{
    ssize_t got = pread(fd, bytes, (size_t)size, offset);
    const char *end = bytes + (got > 0 ? got : 0);
    for (const char *line = bytes, *stop; (stop = memchr(line, '\n', (size_t)(end - line)));
         line = stop + 1) {
        int rc = jm_entry_parse(line, (size_t)(stop - line), sink, NULL);
        if (rc < 0 && rc != -EBADMSG)
            return rc;
    }
    return 0;
}

static int skim_log(int folder, const char *name, char *bytes, struct jm_event_sink sink)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return 0;
    struct stat status;
    int rc = 0;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        bool whole = status.st_size <= 2 * END_BYTES;
        rc = read_lines(fd, 0, whole ? 2 * END_BYTES : END_BYTES, bytes, sink);
        if (rc == 0 && !whole)
            rc = read_lines(fd, status.st_size - END_BYTES, END_BYTES, bytes, sink);
    }
    close(fd);
    return rc == -ENOTSUP ? 0 : rc;
}

int jm_event_skim(const char *state_dir, const char *job_id, double now, struct jm_event_sink sink,
                  bool *running)
{
    char dir[PATH_MAX];
    struct jm_names files;
    *running = false;
    int folder = jm_archive_job_dir(state_dir, job_id, dir, sizeof dir);
    if (folder < 0 || (folder = jm_folder_read(AT_FDCWD, dir, 0, &files)) < 0)
        return folder == -ENOMEM ? folder : 0;
    char *bytes = malloc(2 * END_BYTES);
    int rc = bytes ? 0 : -ENOMEM;
    for (size_t i = 0; i < files.count && rc == 0; i++) {
        if (!jm_is_counted_log(&files, files.items[i]))
            continue;
        *running = *running || jm_own_log_is_live(folder, files.items[i], now);
        rc = skim_log(folder, files.items[i], bytes, sink);
    }
    free(bytes);
    close(folder);
    jm_names_free(&files);
    return rc;
}
