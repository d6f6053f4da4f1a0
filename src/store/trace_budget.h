/* How a job's writers share its space. They take no locks: each lists the folder now and then, and
 * all come to the same answer. */
#ifndef JM_STORE_TRACE_BUDGET_H
#define JM_STORE_TRACE_BUDGET_H

#include <stddef.h>

#include "store/trace_scan.h"

struct jm_trace_claim {
    const char *part;
    int node_count;
    size_t job_bytes;
    size_t own_bytes; /* What the part's trace takes now. */
};

struct jm_trace_share {
    size_t bytes;
    size_t part_count; /* In the whole job. */
};

/* Finds the part's share. If space is short, compacts traces of other launches that have ended. */
struct jm_trace_share jm_trace_budget(const struct jm_trace_home *home,
                                      const struct jm_trace_claim *claim);

#endif
