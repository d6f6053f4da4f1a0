#include "collect/push/cells.h"

#include <errno.h>
#include <stdlib.h>

#include "collect/push/names.h"

#define SWEEP_EVERY (JM_GW_RETAINED_MAX / 4)

size_t jm_gw_cell_words(const struct jm_gw_series *series)
{
    size_t size = sizeof(struct jm_gw_cell) + jm_gw_sum_count(series) * sizeof(struct jm_gw_sum);
    if (series->role == JM_GW_GAUGE)
        size += sizeof(struct jm_gw_history);
    return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

struct jm_gw_cell *jm_gw_cell_next(const struct jm_gw_cells *cells, const struct jm_gw_cell *cell)
{
    size_t index =
        cell ? (size_t)((const uint64_t *)cell - cells->words) + jm_gw_cell_words(cell->series) : 0;
    return index < cells->used ? jm_gw_cell_at(cells, index) : NULL;
}

/* The slot that holds the series' cell, or the free one where it would go. */
static uint32_t *probe(const struct jm_gw_cells *cells, const struct jm_gw_series *series)
{
    size_t i = (size_t)((uint64_t)series->node.hash * cells->slot_count >> 32);
    while (cells->slots[i] && jm_gw_cell_at(cells, cells->slots[i] - 1)->series != series)
        i = i + 1 < cells->slot_count ? i + 1 : 0;
    return &cells->slots[i];
}

void jm_gw_cells_need(const struct jm_gw_cells *cells, const struct jm_gw_series *series,
                      struct jm_gw_cell_need *need)
{
    if (cells->count > 0 && *probe(cells, series))
        return;
    need->count++;
    need->words += jm_gw_cell_words(series);
}

static int grow_slots(struct jm_gw_cells *cells, size_t count)
{
    size_t slot_count = count + count / 2 + cells->count / 2 + 1;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return -ENOMEM;
    free(cells->slots);
    cells->slots = slots;
    cells->slot_count = slot_count;
    for (struct jm_gw_cell *cell = NULL; (cell = jm_gw_cell_next(cells, cell));)
        *probe(cells, cell->series) = (uint32_t)((uint64_t *)cell - cells->words) + 1;
    return 0;
}

int jm_gw_cells_reserve(struct jm_gw_cells *cells, struct jm_gw_cell_need need)
{
    if (cells->used + need.words > cells->capacity) {
        /* Most jobs bring all of their series at once, and then no room is spare. */
        size_t capacity = cells->used + need.words + cells->used / 4;
        uint64_t *words =
            capacity < INT32_MAX ? reallocarray(cells->words, capacity, sizeof *words) : NULL;
        if (!words)
            return -ENOMEM;
        cells->words = words;
        cells->capacity = capacity;
    }
    size_t count = cells->count + need.count;
    return 4 * count > 3 * cells->slot_count ? grow_slots(cells, count) : 0;
}

uint32_t jm_gw_cell_get(struct jm_gateway *gateway, struct jm_gw_cells *cells,
                        struct jm_gw_series *series)
{
    uint32_t *slot = probe(cells, series);
    if (!*slot) {
        size_t words = jm_gw_cell_words(series);
        struct jm_gw_cell *cell = jm_gw_cell_at(cells, cells->used);
        memset(cell, 0, words * sizeof *cells->words);
        cell->series = series;
        series->node.refs++;
        *slot = (uint32_t)cells->used + 1;
        cells->used += words;
        cells->count++;
        gateway->size.bytes += words * sizeof *cells->words;
    }
    return *slot - 1;
}

void jm_gw_cells_free(struct jm_gateway *gateway, struct jm_gw_cells *cells)
{
    for (struct jm_gw_cell *cell = jm_gw_cell_next(cells, NULL), *next; cell; cell = next) {
        next = jm_gw_cell_next(cells, cell);
        jm_gw_series_release(gateway, cell->series);
    }
    jm_gw_free(gateway, cells->words, cells->used * sizeof *cells->words);
    free(cells->slots);
}

static void drop_stale(struct jm_gateway *gateway)
{
    struct jm_gw_series *series = jm_gw_table_next(&gateway->series, NULL);
    for (struct jm_gw_series *next; series; series = next) {
        next = jm_gw_table_next(&gateway->series, series);
        if (jm_gw_basis_width(series) > 0 && series->retained &&
            (uint32_t)(gateway->retained_count + 1 - series->retained) > JM_GW_RETAINED_MAX + 1) {
            series->retained = 0;
            jm_gw_series_release(gateway, series);
        }
    }
}

void jm_gw_retain(struct jm_gateway *gateway, const struct jm_gw_cells *cells)
{
    uint32_t before = gateway->retained_count;
    for (struct jm_gw_cell *cell = NULL; (cell = jm_gw_cell_next(cells, cell));) {
        if (jm_gw_basis_width(cell->series) > 0 && !cell->series->retained) {
            cell->series->node.refs++;
            gateway->retained_count++;
        }
    }
    /* The mark is the count at this time, and never 0. */
    for (struct jm_gw_cell *cell = NULL; (cell = jm_gw_cell_next(cells, cell));)
        if (jm_gw_basis_width(cell->series) > 0)
            cell->series->retained = gateway->retained_count | 1;
    if (before / SWEEP_EVERY != gateway->retained_count / SWEEP_EVERY)
        drop_stale(gateway);
}
