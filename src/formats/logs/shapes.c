#include "formats/logs/shapes.h"

#include "base/text.h"

static const char *keep_text(char to[JM_SHAPE_BYTES], const char *text)
{
    if (!text)
        return NULL;
    jm_copy_text(to, JM_SHAPE_BYTES, text);
    return to;
}

static void add_piece(struct jm_shape *shape, const char *from, const char *to)
{
    memcpy(shape->text + shape->size, from, (size_t)(to - from));
    shape->size += (size_t)(to - from);
}

void jm_shapes_learn(struct jm_shapes *shapes, const char *line, size_t size,
                     const struct jm_entry *entry)
{
    bool has_step = entry->step.type != JM_SCANNED_NULL;
    if (size >= JM_SHAPE_BYTES || entry->time.type != JM_SCANNED_NUMBER ||
        (has_step && entry->step.type != JM_SCANNED_NUMBER))
        return;
    struct jm_shape *shape = &shapes->shapes[shapes->learned++ % JM_SHAPE_COUNT];
    shape->size = 0;
    shape->hole_count = has_step ? 2 : 1;
    shape->time_hole = has_step && entry->step.text < entry->time.text;
    const char *at = line;
    for (size_t i = 0; i < shape->hole_count; i++) {
        const struct jm_scanned *number = i == shape->time_hole ? &entry->time : &entry->step;
        add_piece(shape, at, number->text);
        shape->holes[i] = shape->size;
        at = number->text + number->size;
    }
    add_piece(shape, at, line + size);
    shape->event = entry->event;
    shape->event.label = keep_text(shape->label, entry->event.label);
    shape->event.job_name = keep_text(shape->job_name, entry->event.job_name);
}

static bool fits(struct jm_shape *shape, const char *at, const char *end)
{
    size_t done = 0;
    for (size_t i = 0; i < shape->hole_count; i++) {
        size_t size = shape->holes[i] - done;
        double number;
        if ((size_t)(end - at) < size || memcmp(at, shape->text + done, size) != 0 ||
            !(at = jm_scan_json_number(at + size, end, &number)) || !(number >= 0))
            return false;
        done += size;
        if (i == shape->time_hole && number < JM_MAX_TIME)
            shape->event.time = number;
        else if (i != shape->time_hole && number <= JM_MAX_STEP &&
                 (double)(int64_t)number == number)
            shape->event.step = (uint64_t)(int64_t)number;
        else
            return false;
    }
    size_t rest = shape->size - done;
    return (size_t)(end - at) == rest && memcmp(at, shape->text + done, rest) == 0;
}

const struct jm_event *jm_shapes_match(struct jm_shapes *shapes, const char *line, size_t size)
{
    struct jm_shape *last = &shapes->shapes[shapes->last];
    size_t count = shapes->learned < JM_SHAPE_COUNT ? shapes->learned : JM_SHAPE_COUNT;
    size_t index = last->follower;
    for (size_t tried = 0; tried < count; tried++) {
        if (fits(&shapes->shapes[index], line, line + size)) {
            shapes->last = last->follower = index;
            return &shapes->shapes[index].event;
        }
        index = index + 1 < count ? index + 1 : 0;
    }
    return NULL;
}
