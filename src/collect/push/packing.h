/* The bytes of records: counts as base-128 varints, words and doubles as 8 little-endian bytes, and
 * runs of bytes after their count. Labels are packed as "name\0value\0", sorted by name. */
#ifndef JM_COLLECT_PUSH_PACKING_H
#define JM_COLLECT_PUSH_PACKING_H

#include <string.h>

#include "formats/prometheus.h"

struct jm_gw_bytes {
    const char *at;
    size_t size;
};

static inline struct jm_gw_bytes jm_gw_bytes_of(const struct jm_buffer *buffer)
{
    return (struct jm_gw_bytes){buffer->data ? buffer->data : "", buffer->size};
}

static inline int jm_gw_compare(struct jm_gw_bytes a, struct jm_gw_bytes b)
{
    int order = memcmp(a.at, b.at, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

void jm_gw_put_count(struct jm_buffer *out, uint64_t count);
void jm_gw_put_word(struct jm_buffer *out, uint64_t word);
void jm_gw_put_doubles(struct jm_buffer *out, const double *values, size_t count);
void jm_gw_put_bytes(struct jm_buffer *out, struct jm_gw_bytes bytes);
/* `text` may be NULL. */
void jm_gw_put_text(struct jm_buffer *out, const char *text);

/* Failure is sticky, and what is taken after it is zero or empty. */
struct jm_gw_reader {
    struct jm_gw_bytes rest;
    bool failed;
};

uint64_t jm_gw_take_count(struct jm_gw_reader *in, uint64_t most);
uint64_t jm_gw_take_word(struct jm_gw_reader *in);
void jm_gw_take_doubles(struct jm_gw_reader *in, double *values, size_t count);
double jm_gw_take_time(struct jm_gw_reader *in);
struct jm_gw_bytes jm_gw_take_bytes(struct jm_gw_reader *in);
/* Valid UTF-8, or NULL. */
const char *jm_gw_take_text(struct jm_gw_reader *in);
/* Whether all was taken, and nothing more. */
bool jm_gw_took_all(const struct jm_gw_reader *in);

void jm_gw_pack_label(struct jm_buffer *out, struct jm_label label);
/* Takes the first of `labels`. False if there is none. */
bool jm_gw_next_label(struct jm_gw_bytes *labels, struct jm_label *out);
/* NULL if absent. */
const char *jm_gw_label_value(struct jm_gw_bytes labels, const char *name);
/* Whether untrusted bytes are packed labels, at most JM_LABELS_MAX. */
bool jm_gw_are_labels(struct jm_gw_bytes labels);

/* A series' labels as they are shown: its group's, its own, and an `instance` in any case. */
#define JM_GW_SHOWN_LABELS_MAX (2 * JM_LABELS_MAX + 1)
size_t jm_gw_shown_labels(struct jm_gw_bytes key, struct jm_gw_bytes own, struct jm_label *out);

#endif
