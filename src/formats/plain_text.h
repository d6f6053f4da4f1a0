/* A user's file as UTF-8 with \n line ends, however it was saved. */
#ifndef JM_FORMATS_PLAIN_TEXT_H
#define JM_FORMATS_PLAIN_TEXT_H

#include "base/buffer.h"
#include "base/error.h"

/* Undoes gzip, UTF-16, a byte order mark, and CR or CRLF. Replaces `out`, which then holds no NUL.
 * -EFBIG past `max_bytes` of text, and -EBADMSG for what is not text. */
int jm_plain_text(const char *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
                  struct jm_error *err);

#endif
