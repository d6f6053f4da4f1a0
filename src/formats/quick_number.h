/* For files of millions of numbers: the common forms, at a few nanoseconds each. */
#ifndef JM_FORMATS_QUICK_NUMBER_H
#define JM_FORMATS_QUICK_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline const char *jm_quick_digits(const char *at, uint64_t *value)
{
    uint64_t sum = *value;
    for (unsigned digit; (digit = (unsigned)(*at - '0')) < 10; at++)
        sum = 10 * sum + digit;
    *value = sum;
    return at;
}

/* Reads -1.5e+09 and the like, to within two units in the last place, from text that ends with a
 * NUL. Returns the number's end, or NULL for whatever needs a full parser. */
static inline const char *jm_quick_number(const char *at, double *out)
{
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    bool negative = *at == '-';
    const char *first = at + negative;
    uint64_t digits = 0, exponent = 0;
    at = jm_quick_digits(first, &digits);
    ptrdiff_t count = at - first, power = 0;
    if (*at == '.') {
        const char *point = at;
        at = jm_quick_digits(at + 1, &digits);
        power = point + 1 - at;
    }
    if (count == 0 || count - power > 19)
        return NULL;
    if (*at == 'e' || *at == 'E') {
        const char *start = at + 1 + (at[1] == '-' || at[1] == '+');
        const char *end = jm_quick_digits(start, &exponent);
        if (end == start || end - start > 3)
            return NULL;
        power += at[1] == '-' ? -(ptrdiff_t)exponent : (ptrdiff_t)exponent;
        at = end;
    }
    if (power < -22 || power > 22)
        return NULL;
    double size = power < 0 ? (double)digits / tens[-power] : (double)digits * tens[power];
    *out = negative ? -size : size;
    return at;
}

#endif
