/* Turns pages of /metrics into one sink's requests, and remembers each series from one page to the
 * next. No I/O. One thread at a time. */
#ifndef JM_SINKS_PACKER_H
#define JM_SINKS_PACKER_H

#include "sinks/sink.h"

struct jm_packed_request {
    struct jm_buffer body;
    size_t points;
    int64_t time_ms;
};

/* All zeroes is empty. */
struct jm_packed {
    struct jm_packed_request *requests; /* No series stands twice in one. */
    size_t count;
    size_t invalid; /* Points that the receiver could not take. */
    size_t lost;    /* Points that could not be packed, as `error` says. */
    struct jm_error error;
};

void jm_packed_free(struct jm_packed *packed);

struct jm_packer;

/* `state` is what the sink's create() made. 0 or -ENOMEM. */
int jm_packer_create(const struct jm_series_sink *sink, void *state, struct jm_packer **out);
void jm_packer_destroy(struct jm_packer *packer);

/* Adds to `out`. The page is in the text form, as jm_exposition_write() gives it, and is spoiled.
 * With NULL, every series has gone. */
void jm_packer_pack(struct jm_packer *packer, char *page, int64_t time_ms, struct jm_packed *out);

#endif
