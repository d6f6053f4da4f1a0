#ifndef JM_ANALYSIS_RANK_LIST_H
#define JM_ANALYSIS_RANK_LIST_H

#include <stdint.h>

#include "base/buffer.h"

/* Spells ranks, given in rising order, as "rank 3" or "ranks 0-2, 5 and 40 more". All zeroes is
 * empty. */
struct jm_rank_list {
    struct {
        int32_t first, last;
    } spans[6];
    size_t span_count;
    size_t count, unlisted;
};

void jm_rank_list_add(struct jm_rank_list *list, int32_t rank);

/* With a capital if it `starts` a sentence. */
void jm_rank_list_write(const struct jm_rank_list *list, bool starts, struct jm_buffer *out);

#endif
