/* Usage as a vector, for the tracker's bookkeeping. NAN is unknown. */
#ifndef JM_COLLECT_PROCESS_AMOUNTS_H
#define JM_COLLECT_PROCESS_AMOUNTS_H

#include <stddef.h>

#include "job/usage.h"

#define JM_AMOUNT_COUNT (sizeof(struct jm_usage) / sizeof(double) + 1)

union jm_amounts {
    struct {
        struct jm_usage usage;
        double cpu_seconds; /* User and system, without /proc's rounding where that can be had. */
    };
    double field[JM_AMOUNT_COUNT];
};

union jm_amounts jm_amounts_unknown(void);
union jm_amounts jm_amounts_of(const struct jm_usage *usage);

/* As for jm_usage, an unknown value leaves the other as it is. */
void jm_amounts_add(union jm_amounts *into, const union jm_amounts *from);
void jm_amounts_raise(union jm_amounts *into, const union jm_amounts *at_least);

/* How far `a` is above `b`, never below zero. Unknown where `a` is. */
union jm_amounts jm_amounts_excess(const union jm_amounts *a, const union jm_amounts *b);

#endif
