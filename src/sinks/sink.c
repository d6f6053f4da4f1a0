#include "sinks/sink.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define TOKEN_FILE_BYTES_MAX 16384
#define BLANKS " \t\r\n"
#define BOM "\xef\xbb\xbf"

enum jm_sink_verdict jm_sink_verdict_for(int status)
{
    if (status / 100 == 2)
        return JM_SINK_ACCEPTED;
    if (status < 400 || status == 429 || (status >= 502 && status <= 504))
        return JM_SINK_LATER;
    return status < 500 ? JM_SINK_REFUSED : JM_SINK_SUSPECT;
}

void jm_sink_add_header(struct jm_sink_call *call, const char *name, const char *prefix,
                        const char *text)
{
    jm_buffer_append(&call->headers, name, strlen(name) + 1);
    jm_buffer_add(&call->headers, prefix);
    jm_buffer_append(&call->headers, text, strlen(text) + 1);
}

int jm_sink_read_token(const char *path, struct jm_buffer *out, struct jm_error *err)
{
    int rc = jm_read_file(path, TOKEN_FILE_BYTES_MAX, out, err);
    if (rc < 0)
        return rc;
    const char *text = jm_buffer_text(out), *end = text + out->size;
    text += jm_starts_with(text, BOM) ? strlen(BOM) : 0;
    text += strspn(text, BLANKS);
    size_t size = 0;
    while (text[size] > ' ' && text[size] <= '~')
        size++;
    if (size == 0 || text + size + strspn(text + size, BLANKS) != end)
        return jm_fail(err, -EBADMSG, "%s must hold one token, and nothing else", path);
    memmove(out->data, text, size);
    jm_buffer_truncate(out, size);
    return 0;
}

int jm_sink_check_url(const char *text, struct jm_error *err)
{
    struct jm_url url;
    return jm_url_parse(text, &url, err);
}

const char *jm_sink_label(const struct jm_sink_series *series, const char *name)
{
    for (size_t i = 0; i < series->label_count; i++)
        if (strcmp(series->labels[i].name, name) == 0)
            return series->labels[i].value;
    return NULL;
}
