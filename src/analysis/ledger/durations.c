#include "analysis/ledger/durations.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"

#define COARSE (UINT32_C(1) << 31)

enum {
    FAN_BITS = 6,
    FAN = 1 << FAN_BITS,
    TOP_SHIFT = 3 * FAN_BITS,
    MANTISSA_BITS = 16
};

/* A trie over bin numbers. A cell totals everything below it; node 0 is the root. */
struct jm_duration_node {
    struct cell {
        uint64_t sum_us;
        uint32_t count;
        uint32_t child;
    } cells[FAN];
};

uint32_t jm_duration_pack(double seconds)
{
    double us = seconds * 1e6 + 0.5;
    if (us < COARSE - 1)
        return (uint32_t)us + 1;
    return COARSE | (uint32_t)fmin(seconds * 1e3 + 0.5, COARSE - 1);
}

static uint64_t unpack_us(uint32_t packed)
{
    return packed & COARSE ? (packed - COARSE) * UINT64_C(1000) : packed - 1;
}

static uint32_t bin_of(uint64_t us)
{
    int shift = 63 - __builtin_clzll(us | 1) - MANTISSA_BITS;
    return (uint32_t)(shift <= 0 ? us : ((uint64_t)shift << MANTISSA_BITS) + (us >> shift));
}

int jm_durations_add(struct jm_durations *set, uint32_t packed)
{
    if (set->node_count == 0 && !JM_ARRAY_PUSH(set->nodes, set->node_count))
        return -ENOMEM;
    uint64_t us = unpack_us(packed);
    uint32_t bin = bin_of(us), node = 0;
#pragma GCC unroll 4
    for (int shift = TOP_SHIFT; shift >= 0; shift -= FAN_BITS) {
        struct cell *cell = &set->nodes[node].cells[(bin >> shift) % FAN];
        cell->sum_us += us;
        cell->count++;
        node = cell->child;
        if (shift > 0 && node == 0) {
            node = cell->child = (uint32_t)set->node_count;
            if (!JM_ARRAY_PUSH(set->nodes, set->node_count))
                return -ENOMEM;
        }
    }
    set->count++;
    return 0;
}

void jm_durations_remove(struct jm_durations *set, uint32_t packed)
{
    uint64_t us = unpack_us(packed);
    uint32_t bin = bin_of(us), node = 0;
    for (int shift = TOP_SHIFT; shift >= 0; shift -= FAN_BITS) {
        struct cell *cell = &set->nodes[node].cells[(bin >> shift) % FAN];
        cell->sum_us -= us;
        cell->count--;
        node = cell->child;
    }
    set->count--;
}

/* The duration with `rank` others before it; `below_us` gets the sum of those. */
static double ranked_us(const struct jm_durations *set, uint64_t rank, double *below_us)
{
    uint64_t sum_us = 0;
    const struct cell *cell = set->nodes[0].cells;
    for (;; cell = set->nodes[cell->child].cells) {
        for (; rank >= cell->count; cell++) {
            rank -= cell->count;
            sum_us += cell->sum_us;
        }
        if (cell->child == 0)
            break;
    }
    double us = (double)cell->sum_us / cell->count;
    if (below_us)
        *below_us = (double)sum_us + (double)rank * us;
    return us;
}

/* The distance from `centre_us` with `rank` smaller ones. The nearest durations are neighbours, so
 * this seeks where they begin. */
static double ranked_distance_us(const struct jm_durations *set, double centre_us, uint64_t rank)
{
    uint64_t low = 0, high = set->count - rank - 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (centre_us - ranked_us(set, middle, NULL) >
            ranked_us(set, middle + rank + 1, NULL) - centre_us)
            low = middle + 1;
        else
            high = middle;
    }
    return fmax(centre_us - ranked_us(set, low, NULL),
                ranked_us(set, low + rank, NULL) - centre_us);
}

double jm_durations_typical_seconds(const struct jm_durations *set)
{
    if (set->count == 0)
        return NAN;
    uint64_t lower = (set->count - 1) / 2, upper = set->count / 2;
    double median = (ranked_us(set, lower, NULL) + ranked_us(set, upper, NULL)) / 2;
    double spread =
        (ranked_distance_us(set, median, lower) + ranked_distance_us(set, median, upper)) / 2;
    uint64_t last = lower, high = set->count - 1;
    while (last < high) {
        uint64_t middle = high - (high - last) / 2;
        if (ranked_us(set, middle, NULL) <= median + 3 * spread)
            last = middle;
        else
            high = middle - 1;
    }
    double below_us, last_us = ranked_us(set, last, &below_us);
    return (below_us + last_us) / (double)(last + 1) / 1e6;
}
