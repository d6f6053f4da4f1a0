#include "formats/tensorboard_writer.h"

#include <string.h>

#include "base/varint.h"
#include "formats/tfrecord.h"

/* Protocol Buffers keys: a field's number, then its wire type in three bits. */
enum {
    EVENT_WALL_TIME = 1 << 3 | 1,
    EVENT_STEP = 2 << 3 | 0,
    EVENT_FILE_VERSION = 3 << 3 | 2,
    EVENT_SUMMARY = 5 << 3 | 2,
    SUMMARY_VALUE = 1 << 3 | 2,
    VALUE_TAG = 1 << 3 | 2,
    VALUE_SIMPLE = 2 << 3 | 5,
};

static void add_fixed(struct jm_buffer *out, char key, uint64_t bits, size_t size)
{
    jm_buffer_add_char(out, key);
    for (size_t i = 0; i < size; i++)
        jm_buffer_add_char(out, (char)(bits >> 8 * i));
}

static void add_text(struct jm_buffer *out, unsigned key, const char *text)
{
    jm_varint_add_field(out, key, strlen(text));
    jm_buffer_add(out, text);
}

static size_t field_size(size_t content_size)
{
    return 1 + jm_varint_size(content_size) + content_size;
}

static struct jm_buffer begin_event(double wall_time)
{
    struct jm_buffer event = {0};
    uint64_t bits;
    memcpy(&bits, &wall_time, sizeof bits);
    add_fixed(&event, EVENT_WALL_TIME, bits, sizeof bits);
    return event;
}

static void end_event(struct jm_buffer *out, struct jm_buffer *event)
{
    if (event->failed)
        out->failed = true;
    else
        jm_tfrecord_append(out, event->data, event->size);
    jm_buffer_free(event);
}

void jm_tensorboard_add_version(struct jm_buffer *out, double wall_time)
{
    struct jm_buffer event = begin_event(wall_time);
    add_text(&event, EVENT_FILE_VERSION, "brain.Event:2");
    end_event(out, &event);
}

void jm_tensorboard_add_scalar(struct jm_buffer *out, const char *tag, double wall_time,
                               uint64_t step, double value)
{
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    size_t value_size = field_size(strlen(tag)) + 1 + sizeof bits;

    struct jm_buffer event = begin_event(wall_time);
    jm_varint_add_field(&event, EVENT_STEP, step);
    jm_varint_add_field(&event, EVENT_SUMMARY, field_size(value_size));
    jm_varint_add_field(&event, SUMMARY_VALUE, value_size);
    add_text(&event, VALUE_TAG, tag);
    add_fixed(&event, VALUE_SIMPLE, bits, sizeof bits);
    end_event(out, &event);
}
