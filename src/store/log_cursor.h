/* A place in an event log that may still be growing. */
#ifndef JM_STORE_LOG_CURSOR_H
#define JM_STORE_LOG_CURSOR_H

#include <stddef.h>
#include <stdint.h>

/* All zeroes is the start. */
struct jm_log_cursor {
    uint64_t offset;
    uint64_t line; /* How many were passed. */
    uint64_t inode;
    /* The first run of NULs that was passed, or 0: NFS shows one until it has the page. */
    uint64_t hole_offset;
    uint64_t line_before_hole, offset_before_hole;
};

/* Calls `take` with each whole line that is new, without its newline; it may overwrite it. After a
 * hole has filled, the lines since then come again. Fails with -ESTALE if the file was replaced or
 * cut short, or with the error of `take` or the system. */
int jm_log_cursor_read(struct jm_log_cursor *cursor, int folder, const char *name,
                       int (*take)(void *context, char *line, size_t size), void *context);

#endif
