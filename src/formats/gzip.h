/* The gzip format, as HTTP bodies use it. */
#ifndef JM_FORMATS_GZIP_H
#define JM_FORMATS_GZIP_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* Appends what all the members hold. Fails with -EBADMSG, -ENOMEM, or -EFBIG as soon as that is
 * more than `max_bytes`. */
int jm_gunzip(const void *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
              struct jm_error *err);

/* Zips fast rather than well, and a piece at a time. The bytes stay in place until it is destroyed.
 * NULL without memory. */
struct jm_zipper;
struct jm_zipper *jm_zipper_create(const void *bytes, size_t size);
void jm_zipper_destroy(struct jm_zipper *zipper);

/* Writes the next piece and returns its size. It works for a few milliseconds at most, so a piece
 * may be empty. */
size_t jm_zipper_read(struct jm_zipper *zipper, void *to, size_t room);
bool jm_zipper_done(const struct jm_zipper *zipper);

#endif
