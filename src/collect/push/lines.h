/* The hot path of a scrape: counters' and gauges' sample lines, straight from the packed labels. */
#ifndef JM_COLLECT_PUSH_LINES_H
#define JM_COLLECT_PUSH_LINES_H

#include "collect/push/state.h"

/* The part's series are single values. */
void jm_gw_write_part(const struct jm_gw_part *part, struct jm_buffer *out);

#endif
