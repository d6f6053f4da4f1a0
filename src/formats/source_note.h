/* The line in an event log which says that its steps came from a user's own log, and what that log
 * could show. */
#ifndef JM_FORMATS_SOURCE_NOTE_H
#define JM_FORMATS_SOURCE_NOTE_H

#include "formats/training_log.h"
#include "segment/entry_writer.h"

#define JM_SOURCE_NAME_SIZE 64

/* Returns the length, with the newline. */
size_t jm_source_note_write(const struct jm_log_facts *facts, char line[JM_ENTRY_MAX_BYTES]);

/* False if the line is no such note. `out->format` points to `format`. */
bool jm_source_note_read(const char *line, size_t size, struct jm_log_facts *out,
                         char format[JM_SOURCE_NAME_SIZE]);

#endif
