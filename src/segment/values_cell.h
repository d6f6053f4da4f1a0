/* Judging and summing copies of cells. */
#ifndef JM_SEGMENT_VALUES_CELL_H
#define JM_SEGMENT_VALUES_CELL_H

#include <stdbool.h>

#include "segment/values_reader.h"

enum jm_cell_verdict {
    JM_CELL_GOOD,
    JM_CELL_STALE, /* A little behind `before`, as after a read that raced with the writer. */
    JM_CELL_BAD,
};

/* Whether a writer could have turned the cell `before` into the cell `now`. */
enum jm_cell_verdict jm_cell_judge(const struct jm_definition *definition, const void *before,
                                   const void *now);

void jm_value_clear(struct jm_value *value);
void jm_value_add_cell(struct jm_value *value, const void *cell);

#endif
