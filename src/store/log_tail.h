/* Follows a user's log as it grows: one file, which may come late, be cut short or be replaced, or
 * the TensorBoard event files under a folder. Any call may block. */
#ifndef JM_STORE_LOG_TAIL_H
#define JM_STORE_LOG_TAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* How far a file was read. It is known by its bytes, since an inode may be reused or rewritten. */
struct jm_tail_mark {
    uint64_t path_hash;
    uint64_t offset;
    uint64_t fingerprint;
    bool has_begun; /* Some of it was passed on. */
};

struct jm_tail_piece {
    size_t file; /* An index into the marks. */
    const char *path;
    const char *bytes;
    size_t size;
    bool restarts; /* These do not continue the file's last bytes. */
    double written_time;
};

struct jm_log_tail {
    const char *path;
    struct jm_tail_mark *marks; /* Grown with JM_ARRAY_PUSH; the caller frees them. */
    size_t mark_count;
    bool is_folder;
};

/* Passes on what is new; with a NULL `take`, skips it. Fails if there is nothing to follow yet, or
 * with the error of `take`, which leaves the message to it. */
int jm_log_tail_read(struct jm_log_tail *tail,
                     int (*take)(void *context, const struct jm_tail_piece *piece), void *context,
                     struct jm_error *err);

#endif
