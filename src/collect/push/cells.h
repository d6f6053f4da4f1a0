/* Where a job keeps its sums. A cell lasts as long as its job. */
#ifndef JM_COLLECT_PUSH_CELLS_H
#define JM_COLLECT_PUSH_CELLS_H

#include "collect/push/state.h"

struct jm_gw_cell {
    struct jm_gw_series *series;
    struct jm_gw_sum sums[]; /* For a gauge, then its history. */
};

/* Of the sum of a job's groups, as it stood after each push. */
struct jm_gw_history {
    double last, min, max, sum;
    uint64_t count : 40;
    uint64_t sharers : 24; /* The groups in the sum now. */
};

static inline struct jm_gw_cell *jm_gw_cell_at(const struct jm_gw_cells *cells, size_t index)
{
    return (struct jm_gw_cell *)(cells->words + index);
}

static inline struct jm_gw_history *jm_gw_history_of(struct jm_gw_cell *cell)
{
    return (struct jm_gw_history *)(cell->sums + 1);
}

size_t jm_gw_cell_words(const struct jm_gw_series *series);
/* The one after `cell`, or with NULL the first. NULL at the end. */
struct jm_gw_cell *jm_gw_cell_next(const struct jm_gw_cells *cells, const struct jm_gw_cell *cell);

struct jm_gw_cell_need {
    size_t count, words;
};

/* Adds the series to `need`, unless it has a cell. */
void jm_gw_cells_need(const struct jm_gw_cells *cells, const struct jm_gw_series *series,
                      struct jm_gw_cell_need *need);
/* 0 or -ENOMEM. */
int jm_gw_cells_reserve(struct jm_gw_cells *cells, struct jm_gw_cell_need need);
/* Finds the series' cell, or makes it in the reserved room. */
uint32_t jm_gw_cell_get(struct jm_gateway *gateway, struct jm_gw_cells *cells,
                        struct jm_gw_series *series);
void jm_gw_cells_free(struct jm_gateway *gateway, struct jm_gw_cells *cells);

/* Keeps a job's counters and distributions in the total once the job is freed. Jobs that each bring
 * new series would fill any memory, so a series goes when this many others have been retained for
 * the first time since a job last had it. */
#define JM_GW_RETAINED_MAX 16384
void jm_gw_retain(struct jm_gateway *gateway, const struct jm_gw_cells *cells);

#endif
