/* Lines of text that each carry a checksum: "@CHECKSUM TYPE", then fields, each after a tab.
 *
 * '@' stands nowhere else, so a reader finds the next record even where damage took a newline. */
#ifndef JM_FORMATS_RECORD_H
#define JM_FORMATS_RECORD_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* Returns the record's start, to hand to jm_record_end() once its fields are appended. */
size_t jm_record_begin(struct jm_buffer *out, const char *type);
void jm_record_end(struct jm_buffer *out, size_t start);

/* Points into the reader's bytes. */
struct jm_record {
    const char *type;
    const char *fields; /* Also the end of the type. */
    const char *end;
    size_t line;
    bool whole; /* If not, the rest is only what the damaged bytes seem to say. */
};

struct jm_record_reader {
    const char *at;
    const char *end;
    size_t line;
};

struct jm_record_reader jm_record_reader_start(const char *bytes, size_t size);

/* The next record or damaged stretch; false at the end. Skips blank lines, carriage returns and
 * byte order marks, which editors add. */
bool jm_record_next(struct jm_record_reader *reader, struct jm_record *out);

bool jm_record_is(const struct jm_record *record, const char *type);

#endif
