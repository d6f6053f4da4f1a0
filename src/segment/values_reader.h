/* Reads a JM_SEGMENT_VALUES segment again and again, trusting nothing in it. */
#ifndef JM_SEGMENT_VALUES_READER_H
#define JM_SEGMENT_VALUES_READER_H

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "segment/file.h"
#include "segment/values.h"

/* A series, summed over the segment's threads. */
struct jm_value {
    struct jm_definition definition;
    double sum; /* A counter's total, or the sum of what was set or observed. */
    /* A gauge's. The others mean nothing while `count` is 0. */
    double count;
    double min;
    double max;
    double last;
    int64_t last_ns;  /* CLOCK_MONOTONIC. */
    double buckets[]; /* A histogram's: one more than it has bounds. */
};

/* All zeroes is empty. It belongs to one segment. */
struct jm_values {
    struct jm_value **series;
    size_t series_count;
    char *note;      /* Why the first refused name was refused; or NULL. */
    bool overflowed; /* The process also counts where no agent sees it. */

    /* The reader's own. */
    struct jm_known_cell *cells;
    size_t cell_count;
    struct jm_buffer good; /* Each cell's last good bytes, one after another. */
    size_t parsed;         /* Where the first unread record starts. */
};

/* Brings `values` up to date. -EBADMSG if part of the segment is damaged: that part keeps its last
 * good values, and the rest is read. `final` says that the writer has ended. `scratch` may serve
 * many segments. */
int jm_values_read(int fd, const struct jm_segment_info *info, bool final,
                   struct jm_buffer *scratch, struct jm_values *values, struct jm_error *err);
void jm_values_free(struct jm_values *values);

#endif
