#ifndef JM_FORMATS_BASE64_H
#define JM_FORMATS_BASE64_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* Appends the standard form, with padding. */
void jm_base64_encode(const void *bytes, size_t size, struct jm_buffer *out);

/* Appends what the standard or the URL-safe form stands for, padded or not. False if it is neither.
 */
bool jm_base64_decode(const char *text, size_t length, struct jm_buffer *out);

#endif
