/* The fast path for entries. Nearly every line of a log is an earlier one with other numbers, so it
 * is compared with the shapes of those, and only its numbers are parsed. */
#ifndef JM_FORMATS_LOGS_SHAPES_H
#define JM_FORMATS_LOGS_SHAPES_H

#include "formats/entry.h"

enum {
    JM_SHAPE_COUNT = 16,
    JM_SHAPE_BYTES = 256
};

struct jm_shape {
    char text[JM_SHAPE_BYTES]; /* Without its numbers. */
    size_t size;
    size_t hole_count;
    size_t holes[2]; /* Where they were. */
    size_t time_hole;
    size_t follower; /* The shape that came next, last time. */
    struct jm_event event;
    char label[JM_SHAPE_BYTES];
    char job_name[JM_SHAPE_BYTES];
};

/* All zeroes is empty. It may not be moved. */
struct jm_shapes {
    struct jm_shape shapes[JM_SHAPE_COUNT];
    size_t learned;
    size_t last;
};

/* `entry` is what jm_entry_read() made of the line. */
void jm_shapes_learn(struct jm_shapes *shapes, const char *line, size_t size,
                     const struct jm_entry *entry);

/* The event that jm_entry_read() would give, until the next call; or NULL for a new shape. */
const struct jm_event *jm_shapes_match(struct jm_shapes *shapes, const char *line, size_t size);

#endif
