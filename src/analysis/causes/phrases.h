/* Wording that several rules share. */
#ifndef JM_ANALYSIS_CAUSES_PHRASES_H
#define JM_ANALYSIS_CAUSES_PHRASES_H

#include <stdint.h>

#include "base/buffer.h"

/* "Rank 5 on n12", to start a sentence. `host` may be NULL. */
void jm_add_rank_name(struct jm_buffer *text, int32_t rank, const char *host);

/* `before`, and then "38% longer than" or "2.4 times as long as". */
void jm_add_longer(struct jm_buffer *text, const char *before, double seconds, double usual);

#endif
