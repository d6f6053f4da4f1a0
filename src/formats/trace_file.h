/* Samples as frames. A key frame holds names and values in full. Any other holds what differs from
 * the key frame before it, so damage costs one sample, or at most those up to the next key. */
#ifndef JM_FORMATS_TRACE_FILE_H
#define JM_FORMATS_TRACE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "formats/trace_frame.h"
#include "metrics/trace.h"

/* All zeroes is a new one, which needs its grid set. */
struct jm_trace_encoder {
    struct jm_trace_grid grid; /* Reaches the file with the next key frame. */
    unsigned flags;
    struct jm_trace_sample key;
    uint32_t key_checksum;
    size_t key_bytes; /* Set this to 0 to make the next frame a key. */
    size_t bytes_since_key;
};

void jm_trace_encoder_free(struct jm_trace_encoder *encoder);

/* Appends one frame, or nothing and returns -ENOMEM. */
int jm_trace_encode(struct jm_trace_encoder *encoder, const struct jm_trace_columns *columns,
                    const struct jm_trace_sample *sample, struct jm_buffer *out);

/* All zeroes is a new one. */
struct jm_trace_decoder {
    struct jm_trace_grid grid;
    struct jm_trace_sample sample; /* The latest. Its time never goes back. */
    struct jm_trace_sample key;
    uint32_t key_checksum;
    bool has_key;
    int *key_columns; /* By position in the key frame; negative if left out. */
    size_t key_column_count;
    /* The caller's, by column: those whose values it will not read, and so may be left stale. */
    const bool *unwanted;
    size_t unwanted_count;
};

void jm_trace_decoder_free(struct jm_trace_decoder *decoder);

/* Sets `decoder->sample`, and adds to `columns`. Returns 0; -ENOENT if the frame's key is lost;
 * -EBADMSG; or -ENOMEM. */
int jm_trace_decode(struct jm_trace_decoder *decoder, struct jm_trace_columns *columns,
                    const struct jm_trace_frame *frame);

#endif
