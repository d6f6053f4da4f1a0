/* A character as UTF-8. */
#ifndef JM_FORMATS_UTF8_ENCODE_H
#define JM_FORMATS_UTF8_ENCODE_H

#include <stddef.h>
#include <stdint.h>

/* Returns the length. Half a surrogate pair becomes U+FFFD. */
static inline size_t jm_utf8_encode(uint32_t code_point, char bytes[4])
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (code_point >> 11 == 0x1b)
        code_point = 0xfffd;
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = (char)(0x80 | (code_point & 0x3f));
    bytes[0] = (char)(leads[size] | code_point);
    return size;
}

#endif
