/* Bisection over arrays of structs that are sorted by one of their doubles. */
#ifndef JM_ANALYSIS_LEDGER_SEARCH_H
#define JM_ANALYSIS_LEDGER_SEARCH_H

#include <math.h>
#include <stddef.h>
#include <string.h>

/* How many items have `field` below the limit, or at most the limit. */
#define JM_COUNT_BELOW(items, count, field, limit) \
    jm_count_below(items, count, sizeof *(items), offsetof(__typeof__(*(items)), field), limit)
#define JM_COUNT_UP_TO(items, count, field, limit) \
    JM_COUNT_BELOW(items, count, field, nextafter(limit, INFINITY))

static inline size_t jm_count_below(const void *items, size_t count, size_t item_size,
                                    size_t offset, double limit)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        double value;
        memcpy(&value, (const char *)items + middle * item_size + offset, sizeof value);
        if (value < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif
