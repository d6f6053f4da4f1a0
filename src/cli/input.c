#include "cli/input.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "formats/plain_text.h"

#define CHUNK_BYTES 65536

static int read_stream(FILE *file, size_t max_bytes, struct jm_buffer *bytes)
{
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (size_t)status.st_size > max_bytes)
        return -EFBIG;
    while (!feof(file) && bytes->size <= max_bytes) {
        char *room = jm_buffer_reserve(bytes, CHUNK_BYTES);
        if (!room)
            return -ENOMEM;
        jm_buffer_commit(bytes, fread(room, 1, CHUNK_BYTES, file));
        if (ferror(file))
            return -errno;
    }
    return bytes->size > max_bytes ? -EFBIG : 0;
}

int jm_cli_read_text(const char *path, size_t max_bytes, struct jm_buffer *text,
                     struct jm_error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    struct jm_buffer bytes = {0};
    int rc = file ? read_stream(file, max_bytes, &bytes) : -errno;
    if (file && file != stdin)
        fclose(file);
    if (rc == -EFBIG)
        jm_error_set(err, "it is larger than the limit of %zu MB", max_bytes >> 20);
    else if (rc < 0)
        jm_error_set(err, "%s", strerror(-rc));
    else
        rc = jm_plain_text(jm_buffer_text(&bytes), bytes.size, max_bytes, text, err);
    jm_buffer_free(&bytes);
    return rc;
}
