#include "formats/decimal.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The powers of ten that a double holds exactly. */
enum {
    MAX_PLACES = 22
};
static const double powers[MAX_PLACES + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Writes `value` backwards from `end`, four digits for each slow division. Returns its start. */
static char *put_digits(char *end, uint64_t value)
{
    do {
        unsigned four = (unsigned)(value % 10000), high = four / 100, low = four % 100;
        value /= 10000;
        end -= 4;
        end[0] = (char)('0' + high / 10);
        end[1] = (char)('0' + high % 10);
        end[2] = (char)('0' + low / 10);
        end[3] = (char)('0' + low % 10);
        if (!value)
            end += (four < 1000) + (four < 100) + (four < 10);
    } while (value);
    return end;
}

char *jm_put_unsigned(char *to, uint64_t value)
{
    char text[JM_DECIMAL_MAX], *end = text + sizeof text, *start = put_digits(end, value);
    return mempcpy(to, start, (size_t)(end - start));
}

/* Writes digits / 10^places, which is not whole. */
static char *put_scaled(char *to, uint64_t digits, int places)
{
    for (; places > 4 && digits % 10000 == 0; places -= 4)
        digits /= 10000;
    char text[JM_DECIMAL_MAX], *end = text + sizeof text, *point = end - places;
    memset(text, '0', sizeof text);
    char *start = put_digits(end, digits);
    if (start >= point)
        start = point - 1;
    while (end[-1] == '0')
        end--;
    to = mempcpy(to, start, (size_t)(point - start));
    *to++ = '.';
    return mempcpy(to, point, (size_t)(end - point));
}

/* `value` is mantissa / 2^shift. Seventeen digits always read back, but fifteen are tried first, so
 * that 0.1 stays 0.1. */
static char *put_fraction(char *to, double value, uint64_t mantissa, int shift)
{
    /* The decimal exponent, rounded down; the offset keeps what is truncated positive. */
    int places = 16 - ((int)((52 - shift) * 0.30102999566398120 + 10) - 10);
    int low_places = places / 2;
    __uint128_t scaled = (__uint128_t)mantissa * (uint64_t)powers[low_places] *
                         (uint64_t)powers[places - low_places];
    uint64_t digits = (uint64_t)((scaled >> (shift - 1)) + 1) / 2;
    uint64_t fewer = (digits + 50) / 100;
    if ((double)fewer / powers[places - 2] == value)
        return put_scaled(to, fewer, places - 2);
    return put_scaled(to, digits, places);
}

char *jm_put_double(char *to, double value)
{
    if (isnan(value))
        return mempcpy(to, "nan", 3);
    if (signbit(value)) {
        *to++ = '-';
        value = -value;
    }
    if (isinf(value))
        return mempcpy(to, "inf", 3);
    if (value < 0x1p63 && value == (double)(int64_t)value)
        return jm_put_unsigned(to, (uint64_t)value);
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(value, &exponent) * 0x1p53);
    /* Within these bounds, put_fraction() needs from 2 to MAX_PLACES places. */
    if (value >= 0x1p-19 && value < 0x1p49)
        return put_fraction(to, value, mantissa, 53 - exponent);
    return to + snprintf(to, JM_DECIMAL_MAX - 1, "0x%" PRIx64 "p%d", mantissa, exponent - 53);
}

const char *jm_scan_unsigned(const char *at, const char *end, uint64_t *out)
{
    const char *start = at;
    for (*out = 0; at < end && *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, *at - '0', out))
            return NULL;
    return at > start ? at : NULL;
}

const char *jm_scan_double(const char *at, const char *end, double *out)
{
    uint64_t whole;
    if (jm_scan_unsigned(at, end, &whole) == end) {
        *out = (double)whole;
        return end;
    }
    char text[2 * JM_DECIMAL_MAX], *rest;
    size_t length = (size_t)(end - at) < sizeof text ? (size_t)(end - at) : sizeof text - 1;
    *(char *)mempcpy(text, at, length) = '\0';
    /* The C locale is static, so this neither allocates nor fails. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    *out = strtod_l(text, &rest, plain);
    freelocale(plain);
    return rest > text ? at + (rest - text) : NULL;
}
