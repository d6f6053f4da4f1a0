#include "cli/input.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/plain_text.h"

#define CHUNK_BYTES 65536

/* The file may be a pipe. */
static int read_all(int fd, size_t max_bytes, struct jm_buffer *out)
{
    struct stat file;
    size_t expected = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) ? (size_t)file.st_size : 0;
    while (expected <= max_bytes && out->size <= max_bytes) {
        size_t size = out->size < expected ? expected - out->size + CHUNK_BYTES : CHUNK_BYTES;
        char *room = jm_buffer_reserve(out, size);
        ssize_t length = room ? read(fd, room, size) : -1;
        if (length == 0 || (length < 0 && errno != EINTR))
            return length == 0 ? 0 : room ? -errno : -ENOMEM;
        jm_buffer_commit(out, length > 0 ? (size_t)length : 0);
    }
    return -EFBIG;
}

int jm_cli_read_text(const char *path, size_t max_bytes, struct jm_buffer *text,
                     struct jm_error *err)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    jm_buffer_truncate(text, 0);
    int rc = fd < 0 ? -errno : read_all(fd, max_bytes, text);
    if (fd >= 0)
        close(fd);
    if (rc == -EFBIG)
        return jm_fail(err, rc, "it is larger than the limit of %zu MiB", max_bytes >> 20);
    if (rc < 0)
        return jm_fail(err, rc, "%s", strerror(-rc));
    /* Copying a large file that needs no change would cost as much as finding its period. */
    const char *start = jm_buffer_text(text);
    if (isprint((unsigned char)*start) && strchrnul(start, '\r') == start + text->size)
        return 0;
    struct jm_buffer bytes = *text;
    *text = (struct jm_buffer){0};
    rc = jm_plain_text(start, bytes.size, max_bytes, text, err);
    jm_buffer_free(&bytes);
    return rc;
}
