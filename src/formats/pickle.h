/* Reads Python pickles of plain data. Nothing in one is ever looked up or called. */
#ifndef JM_FORMATS_PICKLE_H
#define JM_FORMATS_PICKLE_H

#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

#define JM_PICKLE_MAX_VALUES ((size_t)16000000)
#define JM_PICKLE_MAX_DEPTH 32

/* Appends the value as JSON: tuples and sets become arrays, bytes and keys become strings, and a
 * number that JSON or 64 bits cannot hold becomes null. Takes protocols 0 to 5. Fails with -EPERM
 * if it names a class or function, -EBADMSG if it is damaged, and -EFBIG past a limit or
 * `max_bytes` of JSON. */
int jm_pickle_to_json(const char *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
                      struct jm_error *err);

#endif
