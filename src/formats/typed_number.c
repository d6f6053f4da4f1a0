#include "formats/typed_number.h"

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/decimal.h"

enum {
    MAX_LENGTH = 60,
    EXACT_DIGITS = 15,
    GROUP = 3
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

/* The length of the thousands separator at `at`, or 0. */
static size_t separator_length(const char *at)
{
    if (*at == '.' || *at == ',' || *at == ' ' || *at == '\'')
        return 1;
    static const char *const wide[] = {"\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; *at & 0x80 && i < JM_COUNT(wide); i++)
        if (jm_starts_with(at, wide[i]))
            return strlen(wide[i]);
    return 0;
}

/* Passes the groups of three that follow the first digits, and counts them. */
static const char *skip_groups(const char *first, int *count)
{
    size_t length = separator_length(first);
    const char *at = first;
    for (*count = 0; length && strncmp(at, first, length) == 0; ++*count) {
        if (skip_digits(at + length) != at + length + GROUP)
            break;
        at += length + GROUP;
    }
    return at;
}

/* The digits of [start, end), with a decimal mark at `point` and an exponent from `end` on. */
static double convert(const char *start, const char *point, const char *end)
{
    static const double powers[EXACT_DIGITS + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    char plain[MAX_LENGTH + 1], *to = plain;
    uint64_t digits = 0;
    for (const char *at = start; at < end; at++) {
        if (at == point) {
            *to++ = '.';
        } else if (is_digit(*at)) {
            *to++ = *at;
            digits = digits * 10 + (uint64_t)(*at - '0');
        }
    }
    /* Both numbers are exact, so their quotient is rounded correctly. */
    if (!*end && to - plain <= EXACT_DIGITS)
        return (double)digits / powers[point ? end - point - 1 : 0];
    double value = NAN;
    jm_scan_double(plain, stpcpy(to, end), &value);
    return value;
}

static bool is_exponent_or_end(const char *at)
{
    if (*at != 'e' && *at != 'E')
        return !*at;
    at += 1 + (at[1] == '+' || at[1] == '-');
    return is_digit(*at) && !*skip_digits(at);
}

static bool read_word(const char *text, double *out)
{
    *out = strcasecmp(text, "nan") == 0 ? NAN : INFINITY;
    return isnan(*out) || strcasecmp(text, "inf") == 0 || strcasecmp(text, "infinity") == 0;
}

bool jm_typed_number(const char *text, struct jm_typed_number *out)
{
    *out = (struct jm_typed_number){0};
    bool wide_minus = *text & 0x80 && jm_starts_with(text, "\u2212");
    double sign = *text == '-' || wide_minus ? -1 : 1;
    text += wide_minus ? strlen("\u2212") : *text == '-' || *text == '+';
    const char *lead_end = skip_digits(text), *at = lead_end, *point = NULL;
    int groups = 0;
    if (at > text && at - text <= GROUP && *text != '0')
        at = skip_groups(at, &groups);
    bool grouped_by_mark = groups && (*lead_end == '.' || *lead_end == ',');
    if (grouped_by_mark && groups == 1 && *at != '.' && *at != ',') {
        out->ambiguous = !*at;
        point = lead_end;
    } else if ((*at == '.' || *at == ',') && !(groups && *at == *lead_end)) {
        point = at;
        at = skip_digits(at + 1);
    }
    if (at - text == (point != NULL))
        return read_word(text, &out->value);
    if (!is_exponent_or_end(at) || (size_t)(at - text) + strlen(at) > MAX_LENGTH)
        return false;
    if (point)
        out->mark = *point;
    else if (grouped_by_mark)
        out->mark = *lead_end == '.' ? ',' : '.';
    out->value = sign * convert(text, point, at);
    if (out->ambiguous)
        out->grouped = sign * convert(text, NULL, at);
    return true;
}
