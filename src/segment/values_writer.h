/* Lays out a process's values segments. One thread at a time. */
#ifndef JM_SEGMENT_VALUES_WRITER_H
#define JM_SEGMENT_VALUES_WRITER_H

#include "segment/file.h"
#include "segment/values.h"

/* All zeroes has no segment yet. Segments stay mapped until the process ends. */
struct jm_values_writer {
    struct jm_segment *segments; /* Records go into the last. */
    size_t segment_count;
    uint64_t generation; /* Differs for each segment, also across a fork. */
    size_t end;
    size_t definition_count;
    const void *last_owner; /* Of the newest cell. */
    size_t last_cell_end;
};

struct jm_written_series {
    struct jm_definition definition;
    /* Where it was last defined. Start them at 0. */
    uint64_t generation;
    size_t number;
};

/* Makes the series known to readers, with no value. 0 or -ENOMEM. */
int jm_values_define(struct jm_values_writer *writer, struct jm_written_series *series);

/* A zeroed cell of the series' kind, which shares no cache line with those of another `owner`.
 * NULL without memory. */
void *jm_values_add_cell(struct jm_values_writer *writer, struct jm_written_series *series,
                         const void *owner);

/* `text` is shorter than JM_VALUES_NOTE_SIZE. */
void jm_values_add_note(struct jm_values_writer *writer, const char *text);

/* Tells readers that something was not counted, if there is a segment to say it in. */
void jm_values_mark_overflow(struct jm_values_writer *writer);

/* For the child of a fork: lets go of every segment. Async-signal-safe. */
void jm_values_detach(struct jm_values_writer *writer);

#endif
