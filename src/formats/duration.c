#include "formats/duration.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "formats/decimal.h"

#define DIGITS "0123456789"

/* Lower case only: to some, 1M is a month. */
static const struct {
    const char *name;
    double milliseconds;
} units[] = {
    {"w", 604800e3}, {"d", 86400e3}, {"h", 3600e3}, {"m", 60e3}, {"s", 1e3}, {"ms", 1},
};

/* Digits with at most one point; no sign or exponent. NULL if there is no such number. */
static const char *scan_number(const char *at, double *value)
{
    const char *end = at + strspn(at, DIGITS);
    if (*end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    return jm_scan_double(at, end, value) == end ? end : NULL;
}

int jm_duration_parse(const char *text, double *seconds, struct jm_error *err)
{
    double milliseconds = 0;
    size_t unit = 0;
    const char *at = strcmp(text, "0") == 0 ? "0s" : text;
    do {
        double value = 0;
        at = scan_number(at, &value);
        size_t length = at ? strcspn(at, DIGITS ".") : 0;
        if (at == text + strlen(text) && unit == 0)
            return jm_fail(err, -EINVAL, "\"%.64s\" has no unit; add s, m, h, d or w", text);
        while (at && unit < JM_COUNT(units) &&
               (strlen(units[unit].name) != length || memcmp(units[unit].name, at, length) != 0))
            unit++;
        if (!at || unit == JM_COUNT(units))
            return jm_fail(err, -EINVAL,
                           "\"%.64s\" is not a duration; write one like 90s, 1h30m, 1.5h or 7d",
                           text);
        milliseconds += value * units[unit++].milliseconds;
        at += length;
    } while (*at);
    *seconds = milliseconds / 1e3;
    return 0;
}
