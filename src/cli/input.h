/* For the commands that read one whole file of a user's. */
#ifndef JM_CLI_INPUT_H
#define JM_CLI_INPUT_H

#include "base/buffer.h"

/* Reads a file, a pipe or, for "-", standard input, as jm_plain_text() gives it. The error does not
 * name the file. */
int jm_cli_read_text(const char *path, size_t max_bytes, struct jm_buffer *text,
                     struct jm_error *err);

#endif
