#include "formats/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "formats/decimal.h"
#include "formats/duration.h"

/* Returns what follows a finite number that is not negative, or NULL. */
static const char *scan_amount(const char *text, double *value)
{
    const char *rest = jm_scan_double(text, text + strlen(text), value);
    return rest && isfinite(*value) && *value >= 0 ? rest + strspn(rest, " ") : NULL;
}

int jm_count_parse(const char *text, double *count, struct jm_error *err)
{
    char digits[64];
    size_t length = 0;
    const char *at = text;
    for (; *at && length + 1 < sizeof digits; at++)
        if (*at != '_')
            digits[length++] = *at;
    digits[length] = '\0';
    const char *rest = *at ? NULL : scan_amount(digits, count);
    if (!rest || *rest || *count != floor(*count))
        return jm_fail(err, -EINVAL, "\"%.64s\" is not a whole number of 0 or more", text);
    return 0;
}

int jm_size_parse(const char *text, double *bytes, struct jm_error *err)
{
    static const char prefixes[] = "kmgtp";
    const char *unit = scan_amount(text, bytes);
    const char *prefix = unit && *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (prefix) {
        bool binary = tolower((unsigned char)unit[1]) == 'i';
        *bytes *= pow(binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
        unit += binary ? 2 : 1;
    }
    if (!unit || (*unit && strcasecmp(unit, "b") != 0))
        return jm_fail(err, -EINVAL, "\"%.64s\" is not a size; write one like 500MB or 2GiB", text);
    *bytes = round(*bytes);
    return 0;
}

int jm_seconds_parse(const char *text, double *seconds, struct jm_error *err)
{
    const char *rest = scan_amount(text, seconds);
    return rest && !*rest ? 0 : jm_duration_parse(text, seconds, err);
}

int jm_switch_parse(const char *text, bool *on, struct jm_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < JM_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *on = i % 2;
            return 0;
        }
    }
    return jm_fail(err, -EINVAL, "\"%.64s\" is neither true nor false", text);
}
