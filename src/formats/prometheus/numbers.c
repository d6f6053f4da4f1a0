/* Sample values as text, exact in both directions. The usual range takes integer arithmetic alone;
 * the rest is left to libc. */
#include "formats/prometheus.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/decimal.h"

enum {
    MAX_FIVES = 27,     /* The most that fit 64 bits. */
    MAX_DIGITS = 19,    /* Likewise. */
    MAX_EXACT_TENS = 22 /* The most that a double holds. */
};

static const uint64_t fives[MAX_FIVES + 1] = {1,
                                              5,
                                              25,
                                              125,
                                              625,
                                              3125,
                                              15625,
                                              78125,
                                              390625,
                                              1953125,
                                              9765625,
                                              48828125,
                                              244140625,
                                              1220703125,
                                              6103515625,
                                              30517578125,
                                              152587890625,
                                              762939453125,
                                              3814697265625,
                                              19073486328125,
                                              95367431640625,
                                              476837158203125,
                                              2384185791015625,
                                              11920928955078125,
                                              59604644775390625,
                                              298023223876953125,
                                              1490116119384765625,
                                              7450580596923828125};

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool is_digit(const char *at, const char *end)
{
    return at < end && (unsigned)(*at - '0') < 10;
}

static const char *scan_digits(const char *at, const char *end, uint64_t *digits)
{
    uint64_t sum = *digits;
    for (; is_digit(at, end); at++)
        sum = sum * 10 + (unsigned)(*at - '0');
    *digits = sum;
    return at;
}

/* The nearest double to digits / 10^places. */
static double divide(uint64_t digits, int places)
{
    if (digits <= (uint64_t)1 << 53 && places <= MAX_EXACT_TENS)
        return (double)(int64_t)digits / ((double)(int64_t)fives[places] * power_of_two(places));
    if (digits == 0)
        return 0;
    int up = __builtin_clzll(digits), down = __builtin_clzll(fives[places]);
    __uint128_t dividend = (__uint128_t)(digits << up) << 62;
    uint64_t divisor = fives[places] << down, quotient = (uint64_t)(dividend / divisor);
    /* The lowest bit stands for the remainder, so that the conversion rounds the true value. */
    quotient |= (__uint128_t)quotient * divisor != dividend;
    return (double)(int64_t)quotient * power_of_two(down - up - 62 - places);
}

static bool scan_with_libc(const char *at, const char *end, double *out)
{
    char *text = strndup(at, (size_t)(end - at));
    if (!text)
        return false;
    /* The C locale is static, so this neither allocates nor fails. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    *out = strtod_l(text, NULL, plain);
    freelocale(plain);
    free(text);
    return isfinite(*out);
}

static bool is_word(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) == strlen(word) && strncasecmp(at, word, strlen(word)) == 0;
}

/* Reads all of "e-05". */
static bool scan_exponent(const char *at, const char *end, int64_t *out)
{
    if ((*at++ | 0x20) != 'e' || at == end)
        return false;
    int64_t sign = *at == '-' ? -1 : 1, size = 0;
    at += *at == '-' || *at == '+';
    if (at == end)
        return false;
    for (; is_digit(at, end); at++)
        if (size < INT32_MAX)
            size = size * 10 + (*at - '0');
    *out = sign * size;
    return at == end;
}

static bool scan_magnitude(const char *start, const char *end, double *out)
{
    uint64_t digits = 0;
    const char *at = scan_digits(start, end, &digits);
    int64_t count = at - start, places = 0, exponent = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = scan_digits(fraction, end, &digits);
        places = at - fraction;
        count += places;
    }
    if (count == 0) {
        *out = INFINITY;
        return is_word(start, end, "inf") || is_word(start, end, "infinity");
    }
    if (at < end && !scan_exponent(at, end, &exponent))
        return false;
    for (at = start; count > MAX_DIGITS && (*at == '0' || *at == '.'); at++)
        count -= *at == '0';
    places -= exponent;
    if (count > MAX_DIGITS || places > MAX_FIVES || places < -MAX_FIVES)
        return scan_with_libc(start, end, out);
    if (places == 0)
        *out = (double)digits;
    else if (places > 0)
        *out = divide(digits, (int)places);
    else
        *out = (double)((__uint128_t)digits * fives[-places]) * power_of_two((int)-places);
    return true;
}

bool jm_sample_scan(const char *at, const char *end, double *out)
{
    if (at == end)
        return false;
    if (!scan_magnitude(at + (*at == '-' || *at == '+'), end, out)) {
        *out = NAN;
        return is_word(at, end, "nan");
    }
    if (*at == '-')
        *out = -*out;
    return true;
}

static struct decimal shortest_with_libc(double value)
{
    for (int places = isnormal(value) ? 14 : 0;; places++) {
        char text[2 * JM_SAMPLE_BYTES_MAX];
        snprintf(text, sizeof text, "%.*e", places, value);
        const char *mark = strrchr(text, 'e');
        struct decimal found = {.exponent = (int)strtol(mark + 1, NULL, 10) - places};
        for (const char *at = text; at < mark; at++)
            if (is_digit(at, mark))
                found.digits = found.digits * 10 + (unsigned)(*at - '0');
        for (; found.digits > 9 && found.digits % 10 == 0; found.exponent++)
            found.digits /= 10;
        char *end = jm_put_unsigned(text, found.digits);
        end += snprintf(end, JM_SAMPLE_BYTES_MAX, "e%d", found.exponent);
        double back;
        if (places == 16 || (scan_magnitude(text, end, &back) && back == value))
            return found;
    }
}

/* The decimals that read back as one double: above `low` and up to `high`. */
struct interval {
    uint64_t low, high;
    uint64_t twice_middle; /* Rounded down. */
    int exponent;
};

static inline bool drop_digits(struct interval *range, uint64_t scale, int count)
{
    if (range->high / scale == range->low / scale)
        return false;
    *range = (struct interval){range->low / scale, range->high / scale, range->twice_middle / scale,
                               range->exponent + count};
    return true;
}

/* The fewest digits that read back as `value`, which is finite and above 0. */
static struct decimal shortest(double value)
{
    if (value < 0x1p-35 || value >= 0x1p53)
        return shortest_with_libc(value);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t hidden = (uint64_t)1 << 52, mantissa = (bits & (hidden - 1)) | hidden;
    int binary = (int)(bits >> 52) - 1023;
    /* Enough for 17 digits: 1233 / 4096 is log10(2), and the offset keeps the dividend positive. */
    int places = 16 - ((binary * 1233 + 20 * 4096) / 4096 - 20);
    int shift = 52 - binary - places + 2;
    __uint128_t quarter = fives[places], middle = 4 * quarter * mantissa;
    struct interval range = {
        /* Below a power of two, doubles stand twice as close. */
        .low = (uint64_t)((middle - (mantissa == hidden ? quarter : 2 * quarter)) >> shift),
        .high = (uint64_t)((middle + 2 * quarter - 1) >> shift),
        .twice_middle = (uint64_t)(2 * middle >> shift),
        .exponent = -places,
    };
    if (drop_digits(&range, 10, 1)) {
        while (drop_digits(&range, 10000, 4))
            continue;
        drop_digits(&range, 100, 2);
        drop_digits(&range, 10, 1);
    }
    uint64_t digits = (range.twice_middle + 1) / 2;
    digits = digits <= range.low ? range.low + 1 : digits > range.high ? range.high : digits;
    return (struct decimal){digits, range.exponent};
}

static int digit_count(uint64_t digits)
{
    int fewest = (64 - __builtin_clzll(digits | 1)) * 1233 / 4096;
    return fewest + ((digits | 1) >= fives[fewest] << fewest);
}

/* Writes the last `count` digits where they belong, with zeroes before them if need be. */
static char *put_digits(char *to, uint64_t digits, int count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    char *at = to + count;
    for (; at - to >= 4; digits /= 10000) {
        size_t four = digits % 10000;
        at -= 4;
        memcpy(at, pairs + 2 * (four / 100), 2);
        memcpy(at + 2, pairs + 2 * (four % 100), 2);
    }
    for (; at > to; digits /= 10)
        *--at = (char)('0' + digits % 10);
    return to + count;
}

/* Writes digits / 10^places, of which `whole` digits stand before the point. */
static char *put_point(char *to, uint64_t digits, int whole, int places)
{
    uint64_t before = (unsigned)places > MAX_DIGITS ? 0 : digits / (fives[places] << places);
    to = put_digits(to, before, whole);
    if (places == 0)
        return to;
    *to++ = '.';
    return put_digits(to, digits, places);
}

/* With an exponent if the first digit's is below -4, or `plain_below` or more. */
static char *put_decimal(char *to, struct decimal number, int plain_below)
{
    int count = digit_count(number.digits), exponent = count + number.exponent - 1;
    if (exponent < -4 || exponent >= plain_below) {
        to = mempcpy(put_point(to, number.digits, 1, count - 1), exponent < 0 ? "e-" : "e+", 2);
        return put_digits(to, (uint64_t)abs(exponent), abs(exponent) < 100 ? 2 : 3);
    }
    if (number.exponent >= 0)
        return put_digits(put_digits(to, number.digits, count), 0, number.exponent);
    return put_point(to, number.digits, exponent < 0 ? 1 : exponent + 1, -number.exponent);
}

static char *put_number(char *to, double value, int plain_below)
{
    if (isnan(value))
        return mempcpy(to, "NaN", 3);
    if (isinf(value))
        return mempcpy(to, value > 0 ? "+Inf" : "-Inf", 4);
    if (value == 0)
        return put_digits(to, 0, 1);
    if (value < 0)
        *to++ = '-';
    return put_decimal(to, shortest(fabs(value)), plain_below);
}

char *jm_sample_put(char *to, double value)
{
    if (value >= 0 && value < 0x1p53 && value == (double)(int64_t)value)
        return put_digits(to, (uint64_t)value, digit_count((uint64_t)value));
    return put_number(to, value, 16);
}

char *jm_bound_put(char *to, double value)
{
    return put_number(to, value, 6);
}
