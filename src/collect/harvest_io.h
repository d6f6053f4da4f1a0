/* Reads a JM_SEGMENT_IO segment again and again, trusting nothing in it, and names its totals. */
#ifndef JM_COLLECT_HARVEST_IO_H
#define JM_COLLECT_HARVEST_IO_H

#include <stdbool.h>

#include "metrics/series.h"
#include "segment/file.h"

/* All zeroes is empty. It belongs to one segment. */
struct jm_io_reading {
    struct jm_series_set series;
    bool overflowed;       /* Some calls found no cell. */
    struct jm_buffer good; /* The cells that `series` came from. */
};

/* Fails with -EBADMSG, and then keeps what was good, or with -ENOMEM. */
int jm_io_read(int fd, const struct jm_segment_info *info, struct jm_buffer *scratch,
               struct jm_io_reading *reading, struct jm_error *err);
void jm_io_reading_free(struct jm_io_reading *reading);

#endif
