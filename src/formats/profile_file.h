/* A profile as bytes. docs/archive.md describes the format. */
#ifndef JM_FORMATS_PROFILE_FILE_H
#define JM_FORMATS_PROFILE_FILE_H

#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"
#include "metrics/profile.h"

/* Appends to `out`; check it with jm_buffer_status(). */
void jm_profile_encode(const struct jm_profile *profile, struct jm_buffer *out);

/* Fills an empty profile with every record that is whole. Returns 0 if all were; -EBADMSG if some
 * were damaged or missing, with the rest in `out` and the place in `err`; -ENOTSUP, with nothing
 * read, if a newer jobmeter wrote it; or -ENOMEM. */
int jm_profile_decode(const char *bytes, size_t size, struct jm_profile *out, struct jm_error *err);

#endif
