#include "store/log_tail.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "store/archive_folder.h"

#define FINGERPRINT_BYTES 1024
#define BLOCK_BYTES 65536
#define SEARCH_DEPTH 3

struct reading {
    struct jm_log_tail *tail;
    int (*take)(void *context, const struct jm_tail_piece *piece);
    void *context;
    struct jm_error *err;
    size_t files;
};

/* Of the first bytes, and of those just before `offset`. 0 if the file is shorter. */
static uint64_t fingerprint(int fd, uint64_t offset)
{
    char ends[2 * FINGERPRINT_BYTES];
    size_t size = offset < FINGERPRINT_BYTES ? offset : FINGERPRINT_BYTES;
    if (pread(fd, ends, size, 0) != (ssize_t)size ||
        pread(fd, ends + size, size, (off_t)(offset - size)) != (ssize_t)size)
        return 0;
    return jm_hash(ends, 2 * size, 0) | 1;
}

static struct jm_tail_mark *find_mark(struct jm_log_tail *tail, const char *path)
{
    uint64_t hash = jm_hash_text(path, 0);
    for (size_t i = 0; i < tail->mark_count; i++)
        if (tail->marks[i].path_hash == hash)
            return &tail->marks[i];
    struct jm_tail_mark *mark = JM_ARRAY_PUSH(tail->marks, tail->mark_count);
    if (mark)
        mark->path_hash = hash;
    return mark;
}

/* UTF-16 that is taken up in the middle needs the mark from its start. */
static size_t copy_byte_order_mark(int fd, char *to)
{
    return pread(fd, to, 2, 0) == 2 &&
                   (memcmp(to, "\xff\xfe", 2) == 0 || memcmp(to, "\xfe\xff", 2) == 0)
               ? 2
               : 0;
}

static int pass_on(const struct reading *reading, int fd, const struct stat *status,
                   struct jm_tail_piece piece)
{
    struct jm_tail_mark *mark = &reading->tail->marks[piece.file];
    char block[BLOCK_BYTES];
    piece.bytes = block;
    piece.written_time = (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / 1e9;
    int rc = 0;
    while (rc == 0 && mark->offset < (uint64_t)status->st_size) {
        piece.restarts = !mark->has_begun;
        size_t prefix = piece.restarts && mark->offset ? copy_byte_order_mark(fd, block) : 0;
        /* What was written since has a later time, and so waits for the next reading. */
        uint64_t left = (uint64_t)status->st_size - mark->offset, room = sizeof block - prefix;
        ssize_t count = pread(fd, block + prefix, left < room ? left : room, (off_t)mark->offset);
        if (count <= 0)
            return count < 0 ? jm_fail_errno(reading->err, "cannot read %s", piece.path) : 0;
        mark->offset += (uint64_t)count;
        mark->fingerprint = fingerprint(fd, mark->offset);
        mark->has_begun = true;
        piece.size = prefix + (size_t)count;
        rc = reading->take(reading->context, &piece);
    }
    return rc;
}

static int read_open_file(const struct reading *reading, const char *path, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return jm_fail_errno(reading->err, "cannot read %s", path);
    struct jm_tail_mark *mark = find_mark(reading->tail, path);
    if (!mark)
        return jm_fail(reading->err, -ENOMEM, "no memory to follow %s", path);
    if (!reading->take) {
        mark->offset = (uint64_t)status.st_size;
        mark->fingerprint = fingerprint(fd, mark->offset);
        return 0;
    }
    if (mark->offset && (!mark->fingerprint || fingerprint(fd, mark->offset) != mark->fingerprint))
        *mark = (struct jm_tail_mark){.path_hash = mark->path_hash};
    size_t file = (size_t)(mark - reading->tail->marks);
    return pass_on(reading, fd, &status, (struct jm_tail_piece){.file = file, .path = path});
}

/* Opened afresh each time, which is what makes NFS show another host's writes. */
static int read_file(struct reading *reading, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return jm_fail_errno(reading->err, "cannot open %s", path);
    reading->files++;
    int rc = read_open_file(reading, path, fd);
    close(fd);
    return rc;
}

/* Their steps repeat those of training. */
static bool is_for_evaluation(const char *name)
{
    return strcmp(name, "test") == 0 || strcmp(name, "val") == 0 || jm_starts_with(name, "eval") ||
           jm_starts_with(name, "valid");
}

static int read_folder(struct reading *reading, const char *folder, int depth)
{
    struct jm_names names;
    int fd = jm_folder_read(AT_FDCWD, folder, 0, &names), rc = 0;
    if (fd < 0)
        return 0;
    close(fd);
    for (size_t i = 0; i < names.count && rc == 0; i++) {
        const char *name = names.items[i];
        char path[PATH_MAX];
        struct stat status;
        if (name[0] == '.' || jm_path(path, sizeof path, "%s/%s", folder, name) < 0)
            continue;
        if (strstr(name, "tfevents") && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            rc = read_file(reading, path);
        else if (depth > 0 && !is_for_evaluation(name))
            rc = read_folder(reading, path, depth - 1);
    }
    jm_names_free(&names);
    return rc;
}

int jm_log_tail_read(struct jm_log_tail *tail,
                     int (*take)(void *context, const struct jm_tail_piece *piece), void *context,
                     struct jm_error *err)
{
    struct reading reading = {.tail = tail, .take = take, .context = context, .err = err};
    struct stat status;
    if (stat(tail->path, &status) < 0)
        return jm_fail_errno(err, "cannot open %s", tail->path);
    tail->is_folder = S_ISDIR(status.st_mode);
    if (S_ISREG(status.st_mode))
        return read_file(&reading, tail->path);
    /* Reading a pipe would take its bytes from whoever they are meant for. */
    if (!tail->is_folder)
        return jm_fail(err, -EINVAL, "%s is not a plain file; write the log to one", tail->path);
    int rc = read_folder(&reading, tail->path, SEARCH_DEPTH);
    if (rc == 0 && reading.files == 0)
        return jm_fail(err, -ENOENT, "%s is a folder with no TensorBoard event files", tail->path);
    return rc;
}
