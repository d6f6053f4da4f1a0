/* A struct's members as a record's NAME=VALUE fields, both ways, from one table. */
#ifndef JM_FORMATS_FIELDS_H
#define JM_FORMATS_FIELDS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "formats/record.h"

/* A field is left out when its member holds the value in brackets, and reads back as that. */
enum jm_field_type {
    JM_FIELD_DOUBLE,   /* double [NAN] */
    JM_FIELD_AMOUNT,   /* double [0] */
    JM_FIELD_INT,      /* int32_t [0] */
    JM_FIELD_INDEX,    /* int32_t, never negative [0] */
    JM_FIELD_UNSIGNED, /* uint64_t [0] */
    JM_FIELD_FLAG,     /* bool [false] */
    JM_FIELD_WORD,     /* An enum, by its name in `words`; always written, but for an empty name. */
    JM_FIELD_TEXT,     /* An allocated char * [NULL] */
    JM_FIELD_CHARS,    /* char[size] [""] */
    JM_FIELD_BUCKETS,  /* The buckets of a struct jm_histogram [none] */
};

/* A table ends with an empty entry. */
struct jm_field {
    const char *name;
    unsigned short name_length;
    unsigned short offset;
    unsigned short size;
    enum jm_field_type type;
    const char *const *words; /* Ends with NULL. */
};

#define JM_FIELD_WITH(words, owner, name, member, type)                              \
    {                                                                                \
        name, sizeof(name) - 1, offsetof(owner, member), sizeof((owner *)0)->member, \
            JM_FIELD_##type, words                                                   \
    }
#define JM_FIELD(owner, name, member, type) JM_FIELD_WITH(NULL, owner, name, member, type)

void jm_fields_write(struct jm_buffer *out, const struct jm_field *fields, const void *item);

/* Sets every member in the table; they must own nothing yet. Skips fields that are not in it.
 * Returns 0, -EBADMSG or -ENOMEM; free the item in any case. */
int jm_fields_read(const struct jm_record *record, const struct jm_field *fields, void *item);

/* Exchanges the table's members between two items. */
void jm_fields_swap(const struct jm_field *fields, void *a, void *b);

void jm_fields_free(const struct jm_field *fields, void *item);

#endif
