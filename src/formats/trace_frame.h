/* The envelope around each sample of a trace file. It is the same in every version, so that any
 * reader can tell a newer file from a damaged one. docs/trace.md describes the format. */
#ifndef JM_FORMATS_TRACE_FRAME_H
#define JM_FORMATS_TRACE_FRAME_H

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

#define JM_TRACE_VERSION 1
#define JM_TRACE_HEAD_BYTES 15
#define JM_TRACE_MAX_PAYLOAD_BYTES ((size_t)16 << 20)

enum jm_trace_flag {
    JM_TRACE_KEY = 1,      /* The frame needs no other. */
    JM_TRACE_LEFT_OUT = 2, /* The trace had no room for some series. */
    JM_TRACE_MENDED = 4,   /* Damage was dropped when the file was rewritten. */
};

struct jm_trace_frame {
    unsigned version;
    unsigned flags;
    uint32_t checksum;
    const unsigned char *payload;
    size_t size; /* Of the payload. */
};

enum jm_trace_found {
    JM_TRACE_WHOLE,
    JM_TRACE_SHORT, /* Right so far; `frame->size` is what the payload needs, or 0. */
    JM_TRACE_BAD,
};

/* Looks for a frame at the first byte. */
enum jm_trace_found jm_trace_frame_parse(const void *bytes, size_t size,
                                         struct jm_trace_frame *frame);

/* How far it is to the next byte, after the first, at which a frame could start. */
size_t jm_trace_frame_skip(const void *bytes, size_t size);

/* The payload is appended between these two. The first returns `start`, the second the checksum. */
size_t jm_trace_frame_begin(struct jm_buffer *out);
uint32_t jm_trace_frame_end(struct jm_buffer *out, size_t start, unsigned version, unsigned flags);

#endif
