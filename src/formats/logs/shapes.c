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

/* The pieces are too short for a call of memcmp to pay. */
static inline bool same(const char *a, const char *b, size_t size)
{
    if (size < 8) {
        while (size > 0 && a[size - 1] == b[size - 1])
            size--;
        return size == 0;
    }
    for (size_t i = 0; i + 8 < size; i += 8)
        if (memcmp(a + i, b + i, 8) != 0)
            return false;
    return memcmp(a + size - 8, b + size - 8, 8) == 0;
}

static const char *scan_time(const char *at, const char *end, double *time)
{
    at = jm_scan_json_number(at, end, time);
    return at && *time >= 0 && *time < JM_MAX_TIME ? at : NULL;
}

/* Digits, maybe with ".0". Any other spelling then fails to fit, and takes the slow path. */
static const char *scan_step(const char *at, const char *end, uint64_t *step)
{
    const char *start = at, *limit = end - at > 15 ? at + 15 : end;
    uint64_t value = 0;
    for (; at < limit && *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    *step = value;
    if (at == start)
        return NULL;
    return end - at >= 2 && at[0] == '.' && at[1] == '0' ? at + 2 : at;
}

static bool fits(struct jm_shape *shape, const char *at, const char *end)
{
    size_t done = 0;
    for (size_t i = 0; i < shape->hole_count; i++) {
        size_t size = shape->holes[i] - done;
        if ((size_t)(end - at) < size || !same(at, shape->text + done, size))
            return false;
        done += size;
        at = i == shape->time_hole ? scan_time(at + size, end, &shape->event.time)
                                   : scan_step(at + size, end, &shape->event.step);
        if (!at)
            return false;
    }
    size_t rest = shape->size - done;
    return (size_t)(end - at) == rest && same(at, shape->text + done, rest);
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
