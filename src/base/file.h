/* Whole-file reads and writes. Descriptors are close-on-exec, and a FIFO never blocks an open. */
#ifndef JM_BASE_FILE_H
#define JM_BASE_FILE_H

#include <stddef.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* snprintf that fails with -ENAMETOOLONG rather than cut. */
int jm_path(char *path, size_t size, const char *format, ...) JM_PRINTF(3);

/* Reads the start of dir/name into `text` with one read, and ends it with a NUL. For small files in
 * /proc and /sys. Returns the length or a negative errno. */
int jm_read_text(const char *dir, const char *name, char *text, size_t size, struct jm_error *err);

/* Replaces `out` with all of a file, from its start; -EFBIG past `max_bytes`. */
int jm_read_fd(int fd, size_t max_bytes, struct jm_buffer *out);
int jm_read_file(const char *path, size_t max_bytes, struct jm_buffer *out, struct jm_error *err);

int jm_write_all(int fd, const void *bytes, size_t size);

/* Writes a hidden file beside `path` and renames it, so that a reader sees the old bytes or the
 * new. Does not sync. */
int jm_replace_file(const char *path, const void *bytes, size_t size, mode_t mode,
                    struct jm_error *err);

/* Puts a file on disk, with its name and those of `levels` folders above it. */
int jm_sync_path(const char *path, int levels, struct jm_error *err);

/* mkdir -p. */
int jm_make_dirs(const char *path, mode_t mode, struct jm_error *err);

#endif
