/* The loops in which fitting spends its time. */
#ifndef JM_ANALYSIS_SCALING_VECTORS_H
#define JM_ANALYSIS_SCALING_VECTORS_H

#include <stddef.h>
#include <string.h>

/* Compilers do not vectorise these loops by themselves at -O2. */
typedef double jm_pair __attribute__((vector_size(2 * sizeof(double))));

#define JM_MAX_PAIRS 8

static inline jm_pair jm_pair_at(const double *numbers)
{
    jm_pair pair;
    memcpy(&pair, numbers, sizeof pair);
    return pair;
}

static inline double jm_dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static inline void jm_add_scaled(double *to, const double *from, double factor, size_t count)
{
    for (size_t i = 0; i + 1 < count; i += 2) {
        jm_pair sum = jm_pair_at(to + i) + factor * jm_pair_at(from + i);
        memcpy(to + i, &sum, sizeof sum);
    }
    if (count % 2)
        to[count - 1] += factor * from[count - 1];
}

static inline void jm_add_squares(double *to, const double *from, size_t count)
{
    for (size_t i = 0; i + 1 < count; i += 2) {
        jm_pair sum = jm_pair_at(to + i) + jm_pair_at(from + i) * jm_pair_at(from + i);
        memcpy(to + i, &sum, sizeof sum);
    }
    if (count % 2)
        to[count - 1] += from[count - 1] * from[count - 1];
}

/* `count` rows of `width` numbers, and a weight for each. */
struct jm_weighted_rows {
    const double *rows, *weights;
    size_t width, count;
};

/* With a constant number of pairs, the sums stay in registers. */
__attribute__((always_inline)) static inline void
jm_add_columns(double *to, struct jm_weighted_rows from, double sign, size_t first, size_t pairs)
{
    jm_pair sums[JM_MAX_PAIRS] = {0};
    for (size_t i = 0; i < from.count; i++) {
#pragma GCC unroll 8
        for (size_t j = 0; j < pairs; j++)
            sums[j] += from.weights[i] * jm_pair_at(from.rows + i * from.width + first + 2 * j);
    }
#pragma GCC unroll 8
    for (size_t j = 0; j < pairs; j++) {
        jm_pair sum = jm_pair_at(to + first + 2 * j) + sign * sums[j];
        memcpy(to + first + 2 * j, &sum, sizeof sum);
    }
}

/* Adds `sign` times each row times its weight. */
static inline void jm_add_rows(double *to, struct jm_weighted_rows from, double sign)
{
    size_t k = 0;
    for (; k + 2 * JM_MAX_PAIRS <= from.width; k += 2 * JM_MAX_PAIRS)
        jm_add_columns(to, from, sign, k, JM_MAX_PAIRS);
    for (; k + 4 <= from.width; k += 4)
        jm_add_columns(to, from, sign, k, 2);
    for (; k + 2 <= from.width; k += 2)
        jm_add_columns(to, from, sign, k, 1);
    if (k == from.width)
        return;
    double sum = 0;
    for (size_t i = 0; i < from.count; i++)
        sum += from.weights[i] * from.rows[i * from.width + k];
    to[k] += sign * sum;
}

#endif
