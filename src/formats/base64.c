#include "formats/base64.h"

#include <stdint.h>
#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void jm_base64_encode(const void *bytes, size_t size, struct jm_buffer *out)
{
    const unsigned char *at = bytes;
    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = 0;
        for (size_t k = i; k < i + 3; k++)
            group = group << 8 | (k < size ? at[k] : 0);
        for (size_t k = 0; k < 4; k++)
            jm_buffer_append(out, i + k <= size ? &alphabet[group >> (18 - 6 * k) & 63] : "=", 1);
    }
}

bool jm_base64_decode(const char *text, size_t length, struct jm_buffer *out)
{
    while (length > 0 && text[length - 1] == '=')
        length--;
    uint32_t group = 0;
    for (size_t i = 0; i < length; i++) {
        int letter = text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i];
        const char *digit = letter ? strchr(alphabet, letter) : NULL;
        if (!digit)
            return false;
        group = group << 6 | (uint32_t)(digit - alphabet);
        if (i % 4 > 0)
            jm_buffer_add_char(out, (char)(group >> (6 - 2 * (i % 4))));
    }
    return length % 4 != 1 && !out->failed;
}
