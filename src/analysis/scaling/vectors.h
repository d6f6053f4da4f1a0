/* The two loops in which fitting spends its time. */
#ifndef JM_ANALYSIS_SCALING_VECTORS_H
#define JM_ANALYSIS_SCALING_VECTORS_H

#include <stddef.h>

static inline double jm_dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Four at a time, which the compiler turns into vector instructions at -O2. */
static inline void jm_add_scaled(double *restrict to, const double *restrict from, double factor,
                                 size_t count)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        to[i] += factor * from[i];
        to[i + 1] += factor * from[i + 1];
        to[i + 2] += factor * from[i + 2];
        to[i + 3] += factor * from[i + 3];
    }
    for (; i < count; i++)
        to[i] += factor * from[i];
}

#endif
