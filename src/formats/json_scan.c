#include "formats/json_scan.h"

#include <endian.h>
#include <math.h>
#include <stdint.h>

#include "base/array.h"
#include "formats/utf8_encode.h"

enum {
    MAX_DEPTH = 64,
    EXACT_DIGITS = 15,
    MAX_DIGITS = 16
};

static const double POWERS[MAX_DIGITS + 1] = {1e0, 1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7, 1e8,
                                              1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The next eight bytes, the first lowest, with zeroes past `end`. Those from `start` on may be
 * read. */
static inline uint64_t load_eight(const char *start, const char *at, const char *end)
{
    uint64_t word = 0;
    if (end - at >= 8) {
        memcpy(&word, at, 8);
    } else if (end - start >= 8 && at < end) {
        memcpy(&word, end - 8, 8);
        return le64toh(word) >> 8 * (8 - (end - at));
    } else {
        memcpy(&word, at, (size_t)(end - at));
    }
    return le64toh(word);
}

/* Reads at most MAX_DIGITS, eight at a time. */
static inline const char *scan_digits(const char *start, const char *at, const char *end,
                                      int64_t *out)
{
    static const int64_t shifts[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    *out = 0;
    for (int round = 0; round < MAX_DIGITS / 8; round++) {
        uint64_t word = load_eight(start, at, end) ^ 0x3030303030303030;
        uint64_t others = (word | (word + 0x0606060606060606)) & 0xf0f0f0f0f0f0f0f0;
        int count = others ? __builtin_ctzll(others) / 8 : 8;
        if (count == 0)
            break;
        /* Neighbours are joined: digits into pairs, those into fours, and those into one. */
        word <<= 64 - 8 * count;
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        word = (word * 10000 + (word >> 32)) & 0xffffffff;
        *out = *out * shifts[count] + (int64_t)word;
        at += count;
        if (count < 8)
            break;
    }
    return at;
}

static const char *apply_exponent(const char *at, const char *end, double *value)
{
    const char *digits = at + 1;
    bool negative = digits < end && *digits == '-';
    if (digits < end && (negative || *digits == '+'))
        digits++;
    int64_t exponent;
    const char *after = scan_digits(digits, digits, end, &exponent);
    if (after == digits)
        return at;
    double scale = pow(10, (double)exponent);
    *value = negative ? *value / scale : *value * scale;
    return after;
}

const char *jm_scan_json_number(const char *at, const char *end, double *out)
{
    bool negative = at < end && *at == '-';
    const char *start = at + negative;
    int64_t whole;
    at = scan_digits(start, start, end, &whole);
    if (at == start)
        return NULL;
    double value = (double)whole;
    for (; at < end && is_digit(*at); at++)
        value = value * 10 + (*at - '0');
    if (end - at >= 2 && *at == '.' && is_digit(at[1])) {
        int64_t part;
        const char *first = at + 1;
        at = scan_digits(start, first, end, &part);
        double scale = POWERS[at - first];
        /* The first form rounds once. The second serves dates, whose whole part is so large that
         * the fraction's own rounding is lost in it. */
        if (at - start <= EXACT_DIGITS + 1)
            value = (value * scale + (double)part) / scale;
        else
            value += (double)part / scale;
        while (at < end && is_digit(*at))
            at++;
    }
    if (at < end && (*at == 'e' || *at == 'E'))
        at = apply_exponent(at, end, &value);
    *out = negative ? -value : value;
    return at;
}

/* The next character that is not a space, or NUL. */
static char peek(struct jm_json_scan *scan)
{
    for (; scan->at < scan->end; scan->at++)
        if (*scan->at != ' ' && *scan->at != '\t' && *scan->at != '\n' && *scan->at != '\r')
            return *scan->at;
    return '\0';
}

static bool accept(struct jm_json_scan *scan, char c)
{
    if (peek(scan) != c)
        return false;
    scan->at++;
    return true;
}

static bool scan_string(struct jm_json_scan *scan, struct jm_scanned *value)
{
    if (!accept(scan, '"'))
        return false;
    for (const char *at = scan->at; at < scan->end; at++) {
        if (*at == '"') {
            *value = (struct jm_scanned){JM_SCANNED_STRING, scan->at, (size_t)(at - scan->at), NAN};
            scan->at = at + 1;
            return true;
        }
        if (*at == '\\' && ++at == scan->end)
            break;
    }
    return false;
}

static const char *scan_word(const char *at, const char *end, struct jm_scanned *value)
{
    static const struct {
        const char *word;
        enum jm_scanned_type type;
    } words[] = {{"null", JM_SCANNED_NULL},       {"false", JM_SCANNED_FALSE},
                 {"true", JM_SCANNED_TRUE},       {"NaN", JM_SCANNED_NUMBER},
                 {"Infinity", JM_SCANNED_NUMBER}, {"-Infinity", JM_SCANNED_NUMBER}};
    for (size_t i = 0; i < JM_COUNT(words); i++) {
        size_t size = strlen(words[i].word);
        if ((size_t)(end - at) >= size && memcmp(at, words[i].word, size) == 0) {
            value->type = words[i].type;
            return at + size;
        }
    }
    return NULL;
}

static const char *skip_nested(const struct jm_json_scan *outer)
{
    if (outer->depth == MAX_DEPTH)
        return NULL;
    struct jm_json_scan inner = jm_json_scan_open(outer->at, (size_t)(outer->end - outer->at));
    inner.depth = outer->depth + 1;
    struct jm_scanned key, value;
    while (jm_json_scan_next(&inner, &key, &value))
        continue;
    return inner.failed ? NULL : inner.at;
}

static bool scan_value(struct jm_json_scan *scan, struct jm_scanned *value)
{
    char first = peek(scan);
    if (first == '"')
        return scan_string(scan, value);
    *value = (struct jm_scanned){JM_SCANNED_NUMBER, scan->at, 0, NAN};
    const char *after;
    if (first == '{' || first == '[') {
        value->type = first == '{' ? JM_SCANNED_OBJECT : JM_SCANNED_ARRAY;
        after = skip_nested(scan);
    } else if (!(after = jm_scan_json_number(scan->at, scan->end, &value->number))) {
        after = scan_word(scan->at, scan->end, value);
    }
    if (!after)
        return false;
    value->size = (size_t)(after - scan->at);
    scan->at = after;
    return true;
}

struct jm_json_scan jm_json_scan_open(const char *text, size_t size)
{
    struct jm_json_scan scan = {.at = text, .end = text + size};
    if (accept(&scan, '{'))
        scan.closer = '}';
    else if (accept(&scan, '['))
        scan.closer = ']';
    else
        scan.failed = true;
    return scan;
}

bool jm_json_scan_next(struct jm_json_scan *scan, struct jm_scanned *key, struct jm_scanned *value)
{
    if (scan->failed)
        return false;
    if (accept(scan, scan->closer)) {
        if (scan->depth == 0) {
            peek(scan);
            scan->failed = scan->at != scan->end;
        }
        return false;
    }
    *key = (struct jm_scanned){JM_SCANNED_STRING, "", 0, NAN};
    scan->failed = (scan->started && !accept(scan, ',')) ||
                   (scan->closer == '}' && !(scan_string(scan, key) && accept(scan, ':'))) ||
                   !scan_value(scan, value);
    scan->started = true;
    return !scan->failed;
}

double jm_scanned_number(const struct jm_scanned *value)
{
    if (value->type != JM_SCANNED_STRING)
        return value->type == JM_SCANNED_NUMBER ? value->number : NAN;
    double number;
    const char *end = value->text + value->size;
    return jm_scan_json_number(value->text, end, &number) == end ? number : NAN;
}

/* The code unit of a \uXXXX at `at`, or -1. */
static int32_t escaped_unit(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = at[i] | 0x20;
        if (!is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return -1;
        unit = unit * 16 + (is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

/* Reads the escape at `at` into `bytes`, and returns its end. */
static const char *unescape(const char *at, const char *end, char bytes[4], size_t *size)
{
    int32_t unit = escaped_unit(at, end);
    if (unit < 0) {
        static const char names[] = "bfnrt", meanings[] = "\b\f\n\r\t";
        const char *name = memchr(names, at[1], sizeof names - 1);
        bytes[0] = *(name ? &meanings[name - names] : &at[1]);
        *size = 1;
        return at + 2;
    }
    at += 6;
    int32_t low = escaped_unit(at, end);
    if (unit >> 10 == 0x36 && low >> 10 == 0x37) {
        unit = 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff);
        at += 6;
    }
    *size = jm_utf8_encode(unit ? (uint32_t)unit : 0xfffd, bytes);
    return at;
}

void jm_scanned_copy(const struct jm_scanned *value, char *to, size_t size)
{
    size_t used = 0;
    for (const char *at = value->text, *end = at + value->size; at < end;) {
        char bytes[4] = {*at};
        size_t count = 1;
        at = *at == '\\' && end - at >= 2 ? unescape(at, end, bytes, &count) : at + 1;
        if (used + count >= size)
            break;
        for (size_t i = 0; i < count; i++)
            to[used++] = bytes[i];
    }
    to[used] = '\0';
}
