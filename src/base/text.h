/* Keeping users' text as text. */
#ifndef JM_BASE_TEXT_H
#define JM_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

bool jm_starts_with(const char *text, const char *prefix);
bool jm_ends_with(const char *text, const char *suffix);

/* What follows the last slash. */
const char *jm_base_name(const char *path);

/* The line and the column, both from 1, of the byte at `offset`. */
size_t jm_line_at(const char *text, size_t offset, size_t *column);

/* Copies as much as fits, and always ends with a NUL. */
void jm_copy_text(char *to, size_t size, const char *from);

/* Replaces the allocated string at `field` with a copy of `text`, or with NULL. 0 or -ENOMEM. */
int jm_set_text(char **field, const char *text);

/* The length of the UTF-8 character at `text`, or 0 if it is malformed or the final NUL. */
size_t jm_utf8_decode(const char *text, uint32_t *code_point);

/* Appends valid UTF-8: each malformed byte becomes U+FFFD. */
void jm_add_utf8(struct jm_buffer *out, const char *text);

/* Appends text that is safe on a terminal: control characters, direction overrides and malformed
 * bytes become \n, \t or \xNN. */
void jm_add_printable(struct jm_buffer *out, const char *text);

/* Appends one word that a shell reads back as `text`, and that is safe on a terminal. */
void jm_add_shell_word(struct jm_buffer *out, const char *text);

#endif
