/* Each loop is compiled twice on x86, for the wider registers of AVX too. Both do the same
 * operations in the same order, so a model does not depend on the processor. */
#include "analysis/scaling/vectors.h"

#include <stdbool.h>

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

#ifdef __x86_64__
#define WIDE __attribute__((target("avx")))
#define HAS_WIDE __builtin_cpu_supports("avx")
#else
#define WIDE
#define HAS_WIDE false
#endif

#define LANES 4
#define MAX_QUADS 8

typedef double quad __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
typedef int64_t quad_mask __attribute__((vector_size(LANES * sizeof(double))));

#define QUAD(numbers) (*(const quad *)(numbers))

/* With a constant number of quads, the sums stay in registers. */
ALWAYS_INLINE void blend_quads(struct jm_blend blend, struct jm_weighted_rows rows, size_t first,
                               size_t quads)
{
    quad sums[MAX_QUADS] = {0};
    const double *row = rows.rows + first;
    for (size_t i = 0; i < rows.count; i++, row += rows.width) {
#pragma GCC unroll 8
        for (size_t j = 0; j < quads; j++)
            sums[j] += rows.weights[i] * QUAD(row + LANES * j);
    }
#pragma GCC unroll 8
    for (size_t j = 0; j < quads; j++) {
        quad sum = blend.scale * sums[j];
        if (blend.from)
            sum += blend.keep * QUAD(blend.from + first + LANES * j);
        *(quad *)(blend.to + first + LANES * j) = sum;
    }
}

ALWAYS_INLINE void blend_rows(struct jm_blend blend, struct jm_weighted_rows rows, size_t quads)
{
    size_t k = 0;
    for (; k + LANES * quads <= rows.width; k += LANES * quads)
        blend_quads(blend, rows, k, quads);
    for (; k + LANES <= rows.width; k += LANES)
        blend_quads(blend, rows, k, 1);
    for (; k < rows.width; k++) {
        double sum = 0;
        for (size_t i = 0; i < rows.count; i++)
            sum += rows.weights[i] * rows.rows[i * rows.width + k];
        blend.to[k] = blend.scale * sum + (blend.from ? blend.keep * blend.from[k] : 0);
    }
}

WIDE static void blend_rows_wide(struct jm_blend blend, struct jm_weighted_rows rows)
{
    blend_rows(blend, rows, MAX_QUADS);
}

void jm_blend_rows(struct jm_blend blend, struct jm_weighted_rows rows)
{
    if (HAS_WIDE)
        blend_rows_wide(blend, rows);
    else
        blend_rows(blend, rows, MAX_QUADS / 2);
}

ALWAYS_INLINE void column_squares(double *to, struct jm_weighted_rows rows)
{
    memset(to, 0, rows.width * sizeof *to);
    for (size_t i = 0; i < rows.count; i++) {
        const double *row = rows.rows + i * rows.width;
        size_t k = 0;
        for (; k + LANES <= rows.width; k += LANES)
            *(quad *)(to + k) += QUAD(row + k) * QUAD(row + k);
        for (; k < rows.width; k++)
            to[k] += row[k] * row[k];
    }
}

WIDE static void column_squares_wide(double *to, struct jm_weighted_rows rows)
{
    column_squares(to, rows);
}

void jm_column_squares(double *to, struct jm_weighted_rows rows)
{
    if (HAS_WIDE)
        column_squares_wide(to, rows);
    else
        column_squares(to, rows);
}

/* Without branches, since which columns pass cannot be foreseen. */
ALWAYS_INLINE size_t gainful_columns(struct jm_projections columns, double least_gain,
                                     uint16_t *found)
{
    const double *reaches = columns.products[columns.count];
    size_t count = 0, k = 0;
    for (; k + LANES <= columns.width; k += LANES) {
        quad reach = QUAD(reaches + k), squares = QUAD(columns.squares + k);
        for (size_t j = 0; j < columns.count; j++)
            squares -= QUAD(columns.products[j] + k) * QUAD(columns.products[j] + k);
        quad_mask passes = (reach > 0) & (reach * reach >= least_gain * squares);
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LANES; lane++) {
            found[count] = (uint16_t)(k + lane);
            count += passes[lane] & 1;
        }
    }
    for (; k < columns.width; k++) {
        double squares = columns.squares[k];
        for (size_t j = 0; j < columns.count; j++)
            squares -= columns.products[j][k] * columns.products[j][k];
        found[count] = (uint16_t)k;
        count += reaches[k] > 0 && reaches[k] * reaches[k] >= least_gain * squares;
    }
    return count;
}

WIDE static size_t gainful_columns_wide(struct jm_projections columns, double least_gain,
                                        uint16_t *found)
{
    return gainful_columns(columns, least_gain, found);
}

size_t jm_gainful_columns(struct jm_projections columns, double least_gain, uint16_t *found)
{
    return HAS_WIDE ? gainful_columns_wide(columns, least_gain, found)
                    : gainful_columns(columns, least_gain, found);
}
