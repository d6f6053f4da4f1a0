/* The requests that wait for one sink, a file each, and the time of its last sample. Every call may
 * block.
 *
 * A request's file is named SERIAL-POINTS.request. It holds the line
 * "jobmeter-request VERSION TIME_MS CRC32C" and then the body. The file `clock` holds the line
 * "jobmeter-clock VERSION TIME_MS". Both appear by a rename, so a killed writer leaves no half. */
#ifndef JM_STORE_BACKLOG_H
#define JM_STORE_BACKLOG_H

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

struct jm_backlog_item {
    uint64_t serial;
    size_t points;
    size_t bytes;    /* Of its file, or about that. */
    int64_t time_ms; /* Of its sample. Listing leaves it 0. */
};

/* By rising serial; the caller frees them. A missing folder has none. Clears what a killed writer
 * left. */
int jm_backlog_list(const char *folder, struct jm_backlog_item **items, size_t *count,
                    struct jm_error *err);

/* Makes the folder if need be. */
int jm_backlog_write(const char *folder, struct jm_backlog_item item, const struct jm_buffer *body,
                     struct jm_error *err);
/* Sets the item's time. -EBADMSG if it is damaged, -EPROTONOSUPPORT if a newer version wrote it. */
int jm_backlog_read(const char *folder, struct jm_backlog_item *item, struct jm_buffer *body,
                    struct jm_error *err);
int jm_backlog_remove(const char *folder, struct jm_backlog_item item, struct jm_error *err);

int jm_backlog_write_clock(const char *folder, int64_t time_ms, struct jm_error *err);
/* Fails as jm_backlog_read() does. With no file, the time is 0. */
int jm_backlog_read_clock(const char *folder, int64_t *time_ms, struct jm_error *err);

#endif
