#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void jm_buffer_free(struct jm_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct jm_buffer){0};
}

void jm_buffer_truncate(struct jm_buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
    if (size == 0)
        buffer->failed = false;
}

char *jm_buffer_reserve(struct jm_buffer *buffer, size_t size)
{
    if (buffer->failed || size > SIZE_MAX / 4 - buffer->size) {
        buffer->failed = true;
        return NULL;
    }
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity) {
        size_t capacity = buffer->capacity ? 2 * buffer->capacity : 64;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        data[buffer->size] = '\0';
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void jm_buffer_commit(struct jm_buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void jm_buffer_append(struct jm_buffer *buffer, const void *bytes, size_t size)
{
    char *room = jm_buffer_reserve(buffer, size);
    if (!room || size == 0)
        return;
    memcpy(room, bytes, size);
    jm_buffer_commit(buffer, size);
}

void jm_buffer_add(struct jm_buffer *buffer, const char *text)
{
    jm_buffer_append(buffer, text, strlen(text));
}

void jm_buffer_add_char(struct jm_buffer *buffer, char c)
{
    jm_buffer_append(buffer, &c, 1);
}

void jm_buffer_printf(struct jm_buffer *buffer, const char *format, ...)
{
    size_t wanted = 63;
    for (char *room; (room = jm_buffer_reserve(buffer, wanted));) {
        size_t available = buffer->capacity - buffer->size;
        va_list args;
        va_start(args, format);
        int length = vsnprintf(room, available, format, args);
        va_end(args);
        if (length >= 0 && (size_t)length < available) {
            jm_buffer_commit(buffer, (size_t)length);
            return;
        }
        *room = '\0';
        wanted = length < 0 ? SIZE_MAX : (size_t)length;
    }
}

const char *jm_buffer_text(const struct jm_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *jm_buffer_take(struct jm_buffer *buffer)
{
    char *text = NULL;
    if (jm_buffer_reserve(buffer, 0)) {
        text = buffer->data;
        buffer->data = NULL;
    }
    jm_buffer_free(buffer);
    return text;
}

int jm_buffer_status(const struct jm_buffer *buffer)
{
    return buffer->failed ? -ENOMEM : 0;
}
