/* A growing run of bytes. All zeroes is an empty buffer.
 *
 * Running out of memory is sticky: later appends do nothing, so a writer checks once, at the end,
 * with jm_buffer_status(). The bytes are always followed by a NUL that `size` does not count. */
#ifndef JM_BASE_BUFFER_H
#define JM_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct jm_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void jm_buffer_free(struct jm_buffer *buffer);

/* Cuts the buffer to at most `size` bytes and keeps its memory. */
void jm_buffer_truncate(struct jm_buffer *buffer, size_t size);

/* Room for `size` more bytes, or NULL. jm_buffer_commit() counts those that were written. */
char *jm_buffer_reserve(struct jm_buffer *buffer, size_t size);
void jm_buffer_commit(struct jm_buffer *buffer, size_t size);

void jm_buffer_append(struct jm_buffer *buffer, const void *bytes, size_t size);
void jm_buffer_add(struct jm_buffer *buffer, const char *text);
void jm_buffer_add_char(struct jm_buffer *buffer, char c);
void jm_buffer_printf(struct jm_buffer *buffer, const char *format, ...) JM_PRINTF(2);

/* Never NULL. */
const char *jm_buffer_text(const struct jm_buffer *buffer);

/* Hands the text to the caller, who frees it, and empties the buffer. NULL if memory ran out. */
char *jm_buffer_take(struct jm_buffer *buffer);

/* 0 or -ENOMEM. */
int jm_buffer_status(const struct jm_buffer *buffer);

#endif
