#include "formats/gzip.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW = MAX_WBITS + 16, /* The 16 asks for gzip's header and trailer. */
    MEMORY_LEVEL = 8,
    STEP = 256 << 10,
};

/* zlib counts in 32 bits, so it gets its input in steps. */
static void feed(z_stream *stream, const unsigned char *end)
{
    stream->avail_in = (uInt)MIN(end - stream->next_in, STEP);
}

static int unzip(z_stream *stream, const unsigned char *end, size_t max_bytes,
                 struct jm_buffer *out, struct jm_error *err)
{
    for (size_t made = 0;;) {
        feed(stream, end);
        size_t room = MIN(4096 + made + 4 * (size_t)stream->avail_in, STEP);
        stream->next_out = (unsigned char *)jm_buffer_reserve(out, room);
        stream->avail_out = (uInt)room;
        int rc = stream->next_out ? inflate(stream, Z_NO_FLUSH) : Z_MEM_ERROR;
        if (rc == Z_MEM_ERROR)
            return jm_fail(err, -ENOMEM, "no memory to unzip it");
        jm_buffer_commit(out, room - stream->avail_out);
        made += room - stream->avail_out;
        if (made > max_bytes)
            return jm_fail(err, -EFBIG, "unzipped, it is more than %zu bytes", max_bytes);
        if (rc == Z_STREAM_END && stream->next_in == end)
            return 0;
        if (rc == Z_STREAM_END)
            inflateReset(stream);
        else if (rc != Z_OK)
            return jm_fail(err, -EBADMSG, "bad gzip: %s",
                           stream->msg ? stream->msg : "it is cut short");
    }
}

int jm_gunzip(const void *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
              struct jm_error *err)
{
    z_stream stream = {.next_in = bytes};
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        return jm_fail(err, -ENOMEM, "no memory to unzip it");
    int rc = unzip(&stream, (const unsigned char *)bytes + size, max_bytes, out, err);
    inflateEnd(&stream);
    return rc;
}

struct jm_zipper {
    z_stream stream;
    const unsigned char *end;
    bool done;
};

struct jm_zipper *jm_zipper_create(const void *bytes, size_t size)
{
    struct jm_zipper *zipper = calloc(1, sizeof *zipper);
    if (!zipper || deflateInit2(&zipper->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
                                MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        free(zipper);
        return NULL;
    }
    zipper->stream.next_in = bytes;
    zipper->end = zipper->stream.next_in + size;
    return zipper;
}

void jm_zipper_destroy(struct jm_zipper *zipper)
{
    if (zipper)
        deflateEnd(&zipper->stream);
    free(zipper);
}

size_t jm_zipper_read(struct jm_zipper *zipper, void *to, size_t room)
{
    z_stream *stream = &zipper->stream;
    feed(stream, zipper->end);
    stream->next_out = to;
    stream->avail_out = (uInt)MIN(room, STEP);
    bool last = stream->next_in + stream->avail_in == zipper->end;
    zipper->done = deflate(stream, last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_END;
    return (size_t)(stream->next_out - (unsigned char *)to);
}

bool jm_zipper_done(const struct jm_zipper *zipper)
{
    return zipper->done;
}
