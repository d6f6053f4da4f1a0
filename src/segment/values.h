/* The body of a JM_SEGMENT_VALUES segment: a head, then records that are only ever appended.
 *
 * A definition names a series. A cell holds one thread's share of one, and only that thread writes
 * it. A segment stands alone: a process that fills one starts another, and defines there again
 * whichever series get a cell in it. */
#ifndef JM_SEGMENT_VALUES_H
#define JM_SEGMENT_VALUES_H

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"

#define JM_VALUES_BODY_MAX ((size_t)4 << 20)
#define JM_VALUES_BOUNDS_MAX 128
#define JM_VALUES_HELP_SIZE 1024
#define JM_VALUES_NOTE_SIZE 320
/* In `overflow`: the process has gone on in memory that no agent sees. */
#define JM_VALUES_OVERFLOWED UINT64_C(0x776f6c667265766f)

enum jm_value_kind {
    JM_VALUE_COUNTER = 1,
    JM_VALUE_GAUGE = 2,
    JM_VALUE_HISTOGRAM = 3,
};

/* Every record starts with a tag: its type, a number, and a check of these and its place. */
enum jm_values_record {
    JM_RECORD_DEFINITION = 1, /* The number is the size of what follows, which the check covers. */
    JM_RECORD_NOTE = 2,       /* Likewise. A text for the user, about a name that was refused. */
    JM_RECORD_PADDING = 3,    /* Likewise. */
    JM_RECORD_CELL = 4,       /* The number is that of a definition, counted from 0. */
    JM_RECORD_END = 5,        /* Only in the head. The number is where the records end. */
};

struct jm_values_head {
    _Atomic uint64_t end;
    _Atomic uint64_t overflow;
};

/* The bounds follow, as doubles, and then the key and the help, each with its NUL. */
struct jm_definition_record {
    uint32_t kind;
    uint32_t bound_count;
};

struct jm_counter_cell {
    /* Not atomic, which compilers route through an integer register at twice the delay. It needs
     * no order, one aligned store writes it, and only the kernel reads it, for pread. */
    double total;
};

struct jm_gauge_cell {
    _Atomic uint64_t count;
    /* The parity of `count` picks one, so the two agree wherever the writer is killed. */
    _Atomic double sums[2];
    _Atomic double min;
    _Atomic double max;
    _Atomic double last;
    _Atomic int64_t last_ns; /* CLOCK_MONOTONIC. */
};

struct jm_histogram_cell {
    _Atomic double sum;
    _Atomic uint64_t counts[]; /* One more than there are bounds. */
};

static inline size_t jm_cell_size(enum jm_value_kind kind, size_t bound_count)
{
    if (kind == JM_VALUE_HISTOGRAM)
        return sizeof(struct jm_histogram_cell) + (bound_count + 1) * sizeof(uint64_t);
    return kind == JM_VALUE_GAUGE ? sizeof(struct jm_gauge_cell) : sizeof(struct jm_counter_cell);
}

/* `offset` is the tag's own, in the body. `covered` is the `size` bytes that it vouches for. */
static inline uint64_t jm_tag(enum jm_values_record type, size_t number, size_t offset,
                              const void *covered, size_t size)
{
    uint64_t low = (uint32_t)(number << 4 | type);
    return jm_hash(size ? covered : "", size, low << 32 | offset) << 32 | low;
}

static inline enum jm_values_record jm_tag_type(uint64_t tag)
{
    return (enum jm_values_record)(tag & 15);
}

static inline size_t jm_tag_number(uint64_t tag)
{
    return (uint32_t)tag >> 4;
}

/* A series apart from its values. */
struct jm_definition {
    enum jm_value_kind kind;
    const char *key; /* Canonical. */
    const char *help;
    const double *bounds; /* Of a histogram: finite and rising. */
    size_t bound_count;
};

static inline bool jm_bounds_are_valid(const double *bounds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(bounds[i]) || (i > 0 && bounds[i] <= bounds[i - 1]))
            return false;
    return true;
}

/* A sum that stops at the largest double, since a reader takes infinity for damage. */
static inline double jm_add_finite(double a, double b)
{
    double sum = a + b;
    return sum > DBL_MAX ? DBL_MAX : sum < -DBL_MAX ? -DBL_MAX : sum;
}

#endif
