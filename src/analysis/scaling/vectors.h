/* The loops in which fitting spends its time. */
#ifndef JM_ANALYSIS_SCALING_VECTORS_H
#define JM_ANALYSIS_SCALING_VECTORS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Compilers do not vectorise these loops by themselves at -O2. */
typedef double jm_pair __attribute__((vector_size(2 * sizeof(double))));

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

/* `count` rows of `width` numbers, and a weight for each. */
struct jm_weighted_rows {
    const double *rows, *weights;
    size_t width, count;
};

/* Sets `to` to `keep` times `from`, plus `scale` times the weighted sum of the rows. */
struct jm_blend {
    double *to;
    const double *from; /* May be `to`; NULL for none. */
    double keep, scale;
};
void jm_blend_rows(struct jm_blend blend, struct jm_weighted_rows rows);

/* Sets `to` to each column's sum of squares. The weights play no part. */
void jm_column_squares(double *to, struct jm_weighted_rows rows);

/* For each of `width` columns: its squares, its products with `count` orthonormal columns, and then
 * its product with what those leave of the values. */
struct jm_projections {
    const double *squares;
    double *const *products;
    size_t count, width;
};

/* Lists the columns that, with a positive coefficient, would take at least `least_gain` from the
 * squared errors. Returns how many. */
size_t jm_gainful_columns(struct jm_projections columns, double least_gain, uint16_t *found);

#endif
