#include "formats/percent.h"

#include <stdint.h>
#include <string.h>

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* Tests eight bytes at once: each term sets a byte's top bit if that byte needs an escape. */
static bool all_plain(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    uint64_t outside = word | (word + EACH_BYTE(1)) | (word - EACH_BYTE(' '));
    uint64_t percent = (word ^ EACH_BYTE('%')) - EACH_BYTE(1);
    uint64_t at_sign = (word ^ EACH_BYTE('@')) - EACH_BYTE(1);
    return !((outside | percent | at_sign) & EACH_BYTE(0x80));
}

char *jm_percent_encode(char *to, const char *text, size_t length)
{
    const char *end = text + length;
    for (; end - text > 8 && all_plain(text); text += 8, to += 8)
        memcpy(to, text, 8);
    /* The last eight bytes overlap some that are already copied. */
    if (length >= 8 && end - text <= 8 && all_plain(end - 8) && end[-1] != ' ')
        return mempcpy(to + (end - text) - 8, end - 8, 8);
    while (text < end) {
        unsigned char c = (unsigned char)*text++;
        if (c >= ' ' + (text == end) && c < 0x7f && c != '%' && c != '@') {
            *to++ = (char)c;
        } else {
            *to++ = '%';
            *to++ = "0123456789ABCDEF"[c >> 4];
            *to++ = "0123456789ABCDEF"[c & 15];
        }
    }
    return to;
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

bool jm_percent_decode(char *to, size_t size, const char *text, size_t length)
{
    size_t used = 0, i = 0;
    while (i < length && used + 1 < size) {
        int c = (unsigned char)text[i];
        size_t width = c == '%' ? 3 : 1;
        if (c == '%') {
            bool valid =
                i + 2 < length && hex_digit(text[i + 1]) >= 0 && hex_digit(text[i + 2]) >= 0;
            c = valid ? 16 * hex_digit(text[i + 1]) + hex_digit(text[i + 2]) : 0;
        }
        if (c == 0)
            break;
        to[used++] = (char)c;
        i += width;
    }
    to[used] = '\0';
    return i == length;
}
