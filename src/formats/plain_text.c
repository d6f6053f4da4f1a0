#include "formats/plain_text.h"

#include <errno.h>
#include <string.h>

#include "formats/logs/decoder.h"

struct decoding {
    struct jm_buffer *out;
    size_t max_bytes;
    const char *broken;
};

static int on_text(void *context, const char *text, size_t size)
{
    struct decoding *decoding = context;
    if (size > decoding->max_bytes - decoding->out->size)
        return -EFBIG;
    if (memchr(text, '\0', size))
        return -EBADMSG;
    jm_buffer_append(decoding->out, text, size);
    return jm_buffer_status(decoding->out);
}

static int on_records(void *context, const char *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
    return -EBADMSG;
}

static void on_broken(void *context, const char *why)
{
    ((struct decoding *)context)->broken = why;
}

static void unify_line_ends(struct jm_buffer *text)
{
    char *to = text->size ? memchr(text->data, '\r', text->size) : NULL;
    if (!to)
        return;
    for (const char *from = to; *from; from++) {
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    jm_buffer_truncate(text, (size_t)(to - text->data));
}

int jm_plain_text(const char *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
                  struct jm_error *err)
{
    jm_buffer_truncate(out, 0);
    struct decoding decoding = {out, max_bytes, NULL};
    struct jm_decoder *decoder =
        jm_decoder_create((struct jm_decoder_output){on_text, on_records, on_broken, &decoding});
    int rc = decoder ? jm_decoder_feed(decoder, bytes, size) : -ENOMEM;
    if (rc == 0)
        rc = jm_decoder_finish(decoder);
    jm_decoder_destroy(decoder);
    if (rc == -EFBIG)
        return jm_fail(err, rc, "the text is larger than the limit of %zu MiB", max_bytes >> 20);
    if (rc == -EBADMSG)
        return jm_fail(err, rc, "this is not text. Save a spreadsheet as CSV first");
    if (rc < 0)
        return jm_fail(err, rc, "no memory for the text");
    if (decoding.broken)
        return jm_fail(err, -EBADMSG, "%s", decoding.broken);
    unify_line_ends(out);
    return 0;
}
