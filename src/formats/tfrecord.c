#include "formats/tfrecord.h"

#include <pthread.h>

static uint32_t crc_table[256];

static void fill_crc_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
        crc_table[byte] = crc;
    }
}

uint32_t jm_crc32c(const void *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_crc_table);
    const unsigned char *bytes = data;
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ crc_table[(crc ^ bytes[i]) & 0xff];
    return ~crc;
}

uint32_t jm_masked_crc32c(const void *data, size_t size)
{
    uint32_t crc = jm_crc32c(data, size);
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

uint64_t jm_little_endian(const void *bytes, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | ((const unsigned char *)bytes)[size];
    return value;
}

static void put_little_endian(unsigned char *to, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (unsigned char)(value >> 8 * i);
}

void jm_tfrecord_append(struct jm_buffer *out, const void *data, size_t size)
{
    unsigned char head[JM_TFRECORD_HEAD_BYTES], tail[JM_TFRECORD_TAIL_BYTES];
    put_little_endian(head, size, 8);
    put_little_endian(head + 8, jm_masked_crc32c(head, 8), 4);
    put_little_endian(tail, jm_masked_crc32c(data, size), 4);
    jm_buffer_append(out, head, sizeof head);
    jm_buffer_append(out, data, size);
    jm_buffer_append(out, tail, sizeof tail);
}

bool jm_tfrecord_head(const void *head, uint64_t *size)
{
    *size = jm_little_endian(head, 8);
    return jm_little_endian((const char *)head + 8, 4) == jm_masked_crc32c(head, 8);
}

bool jm_tfrecord_intact(const void *data, size_t size)
{
    return jm_little_endian((const char *)data + size, 4) == jm_masked_crc32c(data, size);
}
