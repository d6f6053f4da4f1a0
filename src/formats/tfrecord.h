/* The framing of TensorBoard's event files: a length, its checksum, the data, and theirs. */
#ifndef JM_FORMATS_TFRECORD_H
#define JM_FORMATS_TFRECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

enum {
    JM_TFRECORD_HEAD_BYTES = 12,
    JM_TFRECORD_TAIL_BYTES = 4
};

uint32_t jm_crc32c(const void *data, size_t size);
/* As this format and Snappy's store it. */
uint32_t jm_masked_crc32c(const void *data, size_t size);

void jm_tfrecord_append(struct jm_buffer *out, const void *data, size_t size);

/* Reads the size of the data from a record's head. False if it is no head. */
bool jm_tfrecord_head(const void *head, uint64_t *size);

/* Whether the tail that follows the data matches them. */
bool jm_tfrecord_intact(const void *data, size_t size);

uint64_t jm_little_endian(const void *bytes, size_t size);

#endif
