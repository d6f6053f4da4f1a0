#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool jm_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool jm_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *jm_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

size_t jm_line_at(const char *text, size_t offset, size_t *column)
{
    size_t line = 1, line_start = 0;
    for (size_t i = 0; i < offset; i++) {
        if (text[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    }
    *column = offset - line_start + 1;
    return line;
}

void jm_copy_text(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

int jm_set_text(char **field, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return -ENOMEM;
    free(*field);
    *field = copy;
    return 0;
}

size_t jm_utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return bytes[0] != 0;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return length;
}

void jm_add_utf8(struct jm_buffer *out, const char *text)
{
    while (*text) {
        uint32_t code_point;
        size_t length = 0;
        while (text[length] && (unsigned char)text[length] < 0x80)
            length++;
        if (length || (length = jm_utf8_decode(text, &code_point)))
            jm_buffer_append(out, text, length);
        else
            jm_buffer_add(out, "\xef\xbf\xbd");
        text += length ? length : 1;
    }
}

/* The length of the character at `text` if a terminal would only draw it, else 0. */
static size_t printable_length(const char *text)
{
    uint32_t c = 0;
    size_t length = jm_utf8_decode(text, &c);
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return control || reorders ? 0 : length;
}

static void add_escaped(struct jm_buffer *out, const char *text, const char *backslashed)
{
    while (*text) {
        size_t length = printable_length(text);
        if (strchr(backslashed, *text))
            jm_buffer_add_char(out, '\\');
        if (length)
            jm_buffer_append(out, text, length);
        else if (*text == '\n' || *text == '\t')
            jm_buffer_add(out, *text == '\n' ? "\\n" : "\\t");
        else
            jm_buffer_printf(out, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

void jm_add_printable(struct jm_buffer *out, const char *text)
{
    add_escaped(out, text, "");
}

void jm_add_shell_word(struct jm_buffer *out, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=%@:,./";
    if (*text && !text[strspn(text, plain)]) {
        jm_buffer_add(out, text);
        return;
    }
    const char *at = text;
    for (size_t length; (length = printable_length(at));)
        at += length;
    if (*at) {
        jm_buffer_add(out, "$'");
        add_escaped(out, text, "\\'");
    } else {
        jm_buffer_add_char(out, '\'');
        for (at = text; *at; at++) {
            if (*at == '\'')
                jm_buffer_add(out, "'\\''");
            else
                jm_buffer_add_char(out, *at);
        }
    }
    jm_buffer_add_char(out, '\'');
}
