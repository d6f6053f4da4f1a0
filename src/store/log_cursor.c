#include "store/log_cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Also the longest line: one that is longer is passed on in pieces, and so is damage. */
#define BLOCK_BYTES ((size_t)64 << 10)

struct reading {
    struct jm_log_cursor *cursor;
    int fd;
    int (*take)(void *context, char *line, size_t size);
    void *context;
    char block[BLOCK_BYTES];
};

static bool is_nul(int fd, uint64_t offset)
{
    char byte;
    return pread(fd, &byte, 1, (off_t)offset) != 1 || byte == '\0';
}

static int take_lines(struct reading *reading, size_t size)
{
    struct jm_log_cursor *cursor = reading->cursor;
    for (char *at = reading->block, *end = at + size; at < end;) {
        char *newline = memchr(at, '\n', (size_t)(end - at));
        if (!newline && (size_t)(end - at) < BLOCK_BYTES)
            break;
        size_t length = (size_t)((newline ? newline : end) - at);
        int rc = reading->take(reading->context, at, length);
        if (rc < 0)
            return rc;
        cursor->line += newline != NULL;
        cursor->offset += length + (newline != NULL);
        at = newline ? newline + 1 : end;
    }
    return 0;
}

/* Where the bytes start again after the NULs at `offset`, or 0 if they never do. */
static uint64_t end_of_nuls(struct reading *reading, uint64_t offset)
{
    char *block = reading->block;
    for (ssize_t count; (count = pread(reading->fd, block, BLOCK_BYTES, (off_t)offset)) > 0;
         offset += (uint64_t)count) {
        if (block[0] == '\0' && memcmp(block, block + 1, (size_t)count - 1) == 0)
            continue;
        while (*block == '\0')
            block++;
        return offset + (uint64_t)(block - reading->block);
    }
    return 0;
}

/* Returns false at the room that a writer has set aside. */
static bool pass_nuls(struct reading *reading, uint64_t offset)
{
    struct jm_log_cursor *cursor = reading->cursor;
    uint64_t end = end_of_nuls(reading, offset);
    /* A live writer may have got here meanwhile. What it wrote is for the next reading. */
    if (end == 0 || !is_nul(reading->fd, offset))
        return false;
    if (!cursor->hole_offset) {
        cursor->hole_offset = offset;
        cursor->offset_before_hole = cursor->offset;
        cursor->line_before_hole = cursor->line;
    }
    cursor->offset = end;
    return true;
}

static int read_on(struct reading *reading, uint64_t size)
{
    struct jm_log_cursor *cursor = reading->cursor;
    while (cursor->offset < size) {
        uint64_t start = cursor->offset;
        ssize_t count = pread(reading->fd, reading->block, BLOCK_BYTES, (off_t)start);
        if (count < 0)
            return -errno;
        size_t written = strnlen(reading->block, (size_t)count);
        int rc = take_lines(reading, written);
        if (rc < 0)
            return rc;
        if (written < (size_t)count ? !pass_nuls(reading, start + written) : written < BLOCK_BYTES)
            break;
    }
    return 0;
}

static int read_file(struct jm_log_cursor *cursor, int fd,
                     int (*take)(void *context, char *line, size_t size), void *context)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    uint64_t size = (uint64_t)status.st_size;
    if (cursor->offset && (status.st_ino != cursor->inode || size < cursor->offset))
        return -ESTALE;
    if (cursor->hole_offset && !is_nul(fd, cursor->hole_offset))
        *cursor = (struct jm_log_cursor){.offset = cursor->offset_before_hole,
                                         .line = cursor->line_before_hole};
    cursor->inode = status.st_ino;
    if (size == cursor->offset)
        return 0;
    struct reading *reading = malloc(sizeof *reading);
    if (!reading)
        return -ENOMEM;
    reading->cursor = cursor;
    reading->fd = fd;
    reading->take = take;
    reading->context = context;
    int rc = read_on(reading, size);
    free(reading);
    return rc;
}

int jm_log_cursor_read(struct jm_log_cursor *cursor, int folder, const char *name,
                       int (*take)(void *context, char *line, size_t size), void *context)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int rc = read_file(cursor, fd, take, context);
    close(fd);
    return rc;
}
