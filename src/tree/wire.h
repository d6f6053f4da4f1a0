/* The numbers and texts that the tree's messages and records are made of. */
#ifndef JM_TREE_WIRE_H
#define JM_TREE_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

struct jm_span {
    const char *data;
    size_t size;
};

static inline struct jm_span jm_span_of(const struct jm_buffer *buffer)
{
    return (struct jm_span){jm_buffer_text(buffer), buffer->size};
}

/* Seven bits a byte, the lowest first. */
void jm_wire_put_count(struct jm_buffer *out, uint64_t count);
/* A whole number from 0 to 2^53 as the count 2n; any other as the count 1 and its bits as a count.
 */
void jm_wire_put_number(struct jm_buffer *out, double number);
/* A count and that many bytes. A text's last is its NUL. */
void jm_wire_put_span(struct jm_buffer *out, struct jm_span span);
void jm_wire_put_text(struct jm_buffer *out, const char *text);

/* Once a read has failed all give 0 or "", so that the caller checks only at the end. */
struct jm_wire {
    const char *at, *end;
    bool failed;
};

static inline struct jm_wire jm_wire_open(struct jm_span span)
{
    return (struct jm_wire){span.data, span.data + span.size, false};
}

static inline bool jm_wire_has_more(const struct jm_wire *wire)
{
    return !wire->failed && wire->at < wire->end;
}

uint64_t jm_wire_count(struct jm_wire *wire);
double jm_wire_number(struct jm_wire *wire);
/* These point into what is being read. */
struct jm_span jm_wire_span(struct jm_wire *wire);
const char *jm_wire_text(struct jm_wire *wire, size_t max_length);
struct jm_span jm_wire_rest(struct jm_wire *wire);

/* Stores a record of the origin or of the totals. A negative return refuses its change. */
struct jm_tree_log {
    int (*write)(void *context, const void *record, size_t size);
    void *context;
};

/* A record starts with the format's version and a letter for its kind. */
void jm_tree_record_start(struct jm_buffer *record, char kind);
/* Returns the letter, -EBADMSG, or -ENOTSUP if a newer jobmeter wrote it. */
int jm_tree_record_kind(struct jm_wire *wire);
/* Writes the record and empties it. */
int jm_tree_record_write(struct jm_tree_log log, struct jm_buffer *record);

#endif
