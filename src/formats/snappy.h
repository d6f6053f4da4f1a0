/* Snappy compression, in its block form and its framed stream. libsnappy is loaded on first use. */
#ifndef JM_FORMATS_SNAPPY_H
#define JM_FORMATS_SNAPPY_H

#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends one block. 0, -ENOMEM or -ELIBACC. */
int jm_snappy_compress(const void *bytes, size_t size, struct jm_buffer *out, struct jm_error *err);

/* Appends what a framed stream or one block holds. Also fails with -EBADMSG, or with -E2BIG rather
 * than give more than `max_bytes`. */
int jm_snappy_expand(const void *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
                     struct jm_error *err);

#endif
