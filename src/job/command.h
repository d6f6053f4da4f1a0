/* A command line as it is stored and shown. */
#ifndef JM_JOB_COMMAND_H
#define JM_JOB_COMMAND_H

#include <stddef.h>

#include "base/buffer.h"

/* Appends up to `count` words, or all before the NULL, quoted for a shell. Values that look like
 * secrets become ***. */
void jm_add_command(struct jm_buffer *out, char *const *words, size_t count);

#endif
