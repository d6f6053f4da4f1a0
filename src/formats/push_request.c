#include "formats/push_request.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "formats/base64.h"

#define BASE64_SUFFIX "@base64"

/* In place. Refuses a NUL, and the standard alphabet. */
static bool decode_base64(char *text)
{
    struct jm_buffer plain = {0};
    bool is_text = !strchr(text, '+') && jm_base64_decode(text, strlen(text), &plain) &&
                   strlen(jm_buffer_text(&plain)) == plain.size;
    if (is_text)
        memcpy(text, jm_buffer_text(&plain), plain.size + 1);
    jm_buffer_free(&plain);
    return is_text;
}

static bool is_utf8(const char *text)
{
    uint32_t code_point;
    for (size_t length = 1; *text && length; text += length)
        length = (unsigned char)*text < 0x80 ? 1 : jm_utf8_decode(text, &code_point);
    return *text == '\0';
}

static int read_label(char *name, char *value, struct jm_error *err)
{
    bool encoded = jm_ends_with(name, BASE64_SUFFIX);
    if (encoded)
        name[strlen(name) - strlen(BASE64_SUFFIX)] = '\0';
    if (strlen(name) > JM_NAME_BYTES_MAX)
        return jm_fail(err, -E2BIG, "a label name in the path is over the limit of %d bytes",
                       JM_NAME_BYTES_MAX);
    if (!jm_is_label_name(name) || jm_starts_with(name, "__"))
        return jm_fail(err, -EBADMSG, "improper label name \"%.100s\" in the path",
                       is_utf8(name) ? name : "?");
    if (encoded && !decode_base64(value))
        return jm_fail(err, -EBADMSG, "the value of %s in the path is not text in URL-safe base64",
                       name);
    if (!is_utf8(value))
        return jm_fail(err, -EBADMSG, "the value of %s in the path is not UTF-8", name);
    if (strlen(value) > JM_LABEL_VALUE_BYTES_MAX)
        return jm_fail(err, -E2BIG, "the value of %s in the path is over the limit of %d bytes",
                       name, JM_LABEL_VALUE_BYTES_MAX);
    return 0;
}

/* A name's last value wins, but the job's first. */
static int put_label(struct jm_group_key *key, struct jm_label label, struct jm_error *err)
{
    size_t at = 0;
    int order = 1;
    while (at < key->count && (order = strcmp(key->labels[at].name, label.name)) < 0)
        at++;
    if (order == 0 && strcmp(label.name, "job") == 0)
        return 0;
    if (order != 0) {
        if (key->count == JM_LABELS_MAX)
            return jm_fail(err, -E2BIG, "the path is over the limit of %d labels", JM_LABELS_MAX);
        memmove(key->labels + at + 1, key->labels + at, (key->count++ - at) * sizeof label);
    }
    key->labels[at] = label;
    return 0;
}

int jm_group_key_parse(char *path, struct jm_group_key *out, struct jm_error *err)
{
    out->count = 0;
    out->job = NULL;
    /* A slash may follow the job, but after a label it would start another. */
    while (path && (*path || out->count != 1)) {
        char *name = strsep(&path, "/"), *value = strsep(&path, "/");
        if (!value)
            return jm_fail(err, -EBADMSG,
                           "odd number of components in the path: each label needs /NAME/VALUE");
        int rc = read_label(name, value, err);
        if (rc < 0 || (rc = put_label(out, (struct jm_label){name, value}, err)) < 0)
            return rc;
        if (!out->job && strcmp(name, "job") == 0)
            out->job = value;
    }
    return out->job && *out->job ? 0 : jm_fail(err, -EBADMSG, "job name is required");
}
