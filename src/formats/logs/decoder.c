#include "formats/logs/decoder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "formats/tfrecord.h"
#include "formats/utf8_encode.h"

enum compression {
    COMPRESSION_UNKNOWN,
    PLAIN,
    GZIP,
    GZIP_BETWEEN_MEMBERS,
    GZIP_BROKEN
};
enum encoding {
    ENCODING_UNKNOWN,
    UTF8,
    UTF16_LITTLE,
    UTF16_BIG,
    RECORDS
};

enum {
    CHUNK_BYTES = 16384,
    GZIP_WINDOW = 16 + MAX_WBITS
};
static const char GZIP_MAGIC[] = "\x1f\x8b";

/* The first bytes, kept until there are enough to tell what they are. */
struct head {
    char bytes[JM_TFRECORD_HEAD_BYTES];
    size_t size;
};

struct jm_decoder {
    struct jm_decoder_output output;
    enum compression compression;
    struct head raw_head;
    z_stream gzip;
    enum encoding encoding;
    struct head head;
    bool has_half_unit;
    unsigned char half_unit;
    uint32_t high_surrogate;
};

struct jm_decoder *jm_decoder_create(struct jm_decoder_output output)
{
    struct jm_decoder *decoder = calloc(1, sizeof *decoder);
    if (decoder)
        decoder->output = output;
    return decoder;
}

void jm_decoder_destroy(struct jm_decoder *decoder)
{
    if (decoder && decoder->compression >= GZIP)
        inflateEnd(&decoder->gzip);
    free(decoder);
}

static size_t add_unit(struct jm_decoder *decoder, uint32_t unit, char *to)
{
    uint32_t high = decoder->high_surrogate;
    decoder->high_surrogate = unit >> 10 == 0x36 ? unit : 0;
    if (decoder->high_surrogate)
        return 0;
    if (high && unit >> 10 == 0x37)
        unit = 0x10000 + ((high & 0x3ff) << 10) + (unit & 0x3ff);
    return jm_utf8_encode(unit, to);
}

static int pass_utf16(struct jm_decoder *decoder, const char *bytes, size_t size)
{
    char text[CHUNK_BYTES];
    size_t used = 0;
    for (size_t i = 0; i < size; i++) {
        uint32_t first = decoder->half_unit, second = (unsigned char)bytes[i];
        decoder->half_unit = (unsigned char)second;
        decoder->has_half_unit = !decoder->has_half_unit;
        if (decoder->has_half_unit)
            continue;
        uint32_t unit = decoder->encoding == UTF16_BIG ? first << 8 | second : second << 8 | first;
        used += add_unit(decoder, unit, text + used);
        if (used + 4 > sizeof text) {
            int rc = decoder->output.text(decoder->output.context, text, used);
            if (rc < 0)
                return rc;
            used = 0;
        }
    }
    return decoder->output.text(decoder->output.context, text, used);
}

static int pass(struct jm_decoder *decoder, const char *bytes, size_t size)
{
    if (decoder->encoding == RECORDS)
        return decoder->output.records(decoder->output.context, bytes, size);
    if (decoder->encoding == UTF8)
        return decoder->output.text(decoder->output.context, bytes, size);
    return pass_utf16(decoder, bytes, size);
}

static enum encoding find_encoding(const struct head *head)
{
    const char *b = head->bytes;
    if (head->size < 4)
        return ENCODING_UNKNOWN;
    if (memcmp(b, "\xff\xfe", 2) == 0 || (b[0] && !b[1] && b[2] && !b[3]))
        return UTF16_LITTLE;
    if (memcmp(b, "\xfe\xff", 2) == 0 || (!b[0] && b[1] && !b[2] && b[3]))
        return UTF16_BIG;
    if (b[3])
        return UTF8;
    if (head->size < JM_TFRECORD_HEAD_BYTES)
        return ENCODING_UNKNOWN;
    uint64_t size;
    return jm_tfrecord_head(b, &size) ? RECORDS : UTF8;
}

static int pass_head(struct jm_decoder *decoder)
{
    const struct head *head = &decoder->head;
    const char *mark = decoder->encoding == UTF16_LITTLE ? "\xff\xfe"
                       : decoder->encoding == UTF16_BIG  ? "\xfe\xff"
                                                         : "\xef\xbb\xbf";
    size_t skip = strlen(mark);
    if (head->size < skip || memcmp(head->bytes, mark, skip) != 0)
        skip = 0;
    return pass(decoder, head->bytes + skip, head->size - skip);
}

static int decode(struct jm_decoder *decoder, const char *bytes, size_t size)
{
    for (; decoder->encoding == ENCODING_UNKNOWN && size > 0; size--) {
        decoder->head.bytes[decoder->head.size++] = *bytes++;
        decoder->encoding = find_encoding(&decoder->head);
        int rc = decoder->encoding == ENCODING_UNKNOWN ? 0 : pass_head(decoder);
        if (rc < 0)
            return rc;
    }
    return size > 0 ? pass(decoder, bytes, size) : 0;
}

/* Inflates what the stream was given, until it is used up or a member ends. */
static int inflate_input(struct jm_decoder *decoder)
{
    z_stream *gzip = &decoder->gzip;
    char plain[CHUNK_BYTES];
    int status;
    do {
        gzip->next_out = (Bytef *)plain;
        gzip->avail_out = sizeof plain;
        status = inflate(gzip, Z_NO_FLUSH);
        int rc = decode(decoder, plain, sizeof plain - gzip->avail_out);
        gzip->next_out = NULL;
        if (rc < 0)
            return rc;
    } while (status == Z_OK && gzip->avail_out == 0);

    if (status == Z_MEM_ERROR)
        return -ENOMEM;
    if (status == Z_STREAM_END) {
        inflateReset(gzip);
        decoder->compression = GZIP_BETWEEN_MEMBERS;
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
        decoder->compression = GZIP_BROKEN;
        decoder->output.broken(decoder->output.context,
                               "the gzip data are damaged, so nothing after it could be read");
    }
    return 0;
}

static int decompress(struct jm_decoder *decoder, const char *bytes, size_t size)
{
    if (decoder->compression == PLAIN)
        return decode(decoder, bytes, size);
    const char *end = bytes + size;
    int rc = 0;
    while (rc == 0 && bytes < end && decoder->compression != GZIP_BROKEN) {
        if (decoder->compression == GZIP_BETWEEN_MEMBERS && !*bytes) {
            bytes++; /* Padding, which gzip allows. */
            continue;
        }
        decoder->compression = GZIP;
        decoder->gzip.next_in = (const Bytef *)bytes;
        decoder->gzip.avail_in = end - bytes < CHUNK_BYTES ? (uInt)(end - bytes) : CHUNK_BYTES;
        rc = inflate_input(decoder);
        bytes = (const char *)decoder->gzip.next_in;
    }
    return rc;
}

static int choose_compression(struct jm_decoder *decoder)
{
    const struct head *head = &decoder->raw_head;
    bool gzip = memcmp(head->bytes, GZIP_MAGIC, strlen(GZIP_MAGIC)) == 0;
    if (gzip && inflateInit2(&decoder->gzip, GZIP_WINDOW) != Z_OK) {
        decoder->compression = GZIP_BROKEN;
        return -ENOMEM;
    }
    decoder->compression = gzip ? GZIP : PLAIN;
    return decompress(decoder, head->bytes, head->size);
}

int jm_decoder_feed(struct jm_decoder *decoder, const char *bytes, size_t size)
{
    struct head *head = &decoder->raw_head;
    for (; decoder->compression == COMPRESSION_UNKNOWN && size > 0; size--) {
        head->bytes[head->size++] = *bytes++;
        int rc = head->size == strlen(GZIP_MAGIC) ? choose_compression(decoder) : 0;
        if (rc < 0)
            return rc;
    }
    return size > 0 ? decompress(decoder, bytes, size) : 0;
}

int jm_decoder_finish(struct jm_decoder *decoder)
{
    int rc = decoder->compression == COMPRESSION_UNKNOWN ? choose_compression(decoder) : 0;
    if (rc == 0 && decoder->encoding == ENCODING_UNKNOWN) {
        decoder->encoding = UTF8;
        rc = pass_head(decoder);
    }
    if (decoder->compression >= GZIP)
        inflateEnd(&decoder->gzip);
    *decoder = (struct jm_decoder){.output = decoder->output};
    return rc;
}
