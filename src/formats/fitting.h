/* Names and values made to fit a receiver's rules, so that those which differ still do. */
#ifndef JM_FORMATS_FITTING_H
#define JM_FORMATS_FITTING_H

#include "base/buffer.h"
#include "formats/prometheus.h"

/* If more than `max_bytes` follow `start`, cuts them between two characters and ends them with '_'
 * and a hash of the whole, which is the same on every host. `max_bytes` is at least 32. */
void jm_shorten(struct jm_buffer *text, size_t start, size_t max_bytes);

/* Appends a name, with '_' for each byte that is no ASCII letter or digit and not in `allowed`. */
void jm_add_plain_name(struct jm_buffer *out, const char *name, const char *allowed);

/* Replaces `out` with the name of one of the labels: in lower case, from a letter on, of at most
 * 100 bytes, and unlike those of the others. */
void jm_fit_label_name(const struct jm_label *labels, size_t count, size_t index,
                       struct jm_buffer *out);

#endif
