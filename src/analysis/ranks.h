/* The ranks of one part: which processes they are, and how each spent the part's time. */
#ifndef JM_ANALYSIS_RANKS_H
#define JM_ANALYSIS_RANKS_H

#include "analysis/functions.h"
#include "analysis/outcome.h"
#include "analysis/split.h"
#include "analysis/step_time.h"

struct jm_rank_total {
    int32_t rank;
    const char *host; /* Borrowed; may be NULL. */
    struct jm_split time;
    /* These two are of one part: in a job's `ranks`, of the first that had the rank. */
    struct jm_activity activity;
    struct jm_step_time steps;
    struct jm_usage usage;
    double mpi_seconds;
    double peak_rss_bytes;
    struct jm_outcome outcome; /* Known where a `run` was around this rank alone. */
    struct jm_functions functions;
};

struct jm_rank_extreme {
    int32_t rank;
    const char *host;
    double compute_seconds;
};

/* Ranks of one launcher, summed. All zeroes is none. */
struct jm_rank_sum {
    int32_t launcher;
    int32_t size; /* As the launcher gave it; 0 if unknown. */
    size_t count;
    struct jm_split time;
    struct jm_rank_extreme least, most;
};

/* Keeps the ranks of the launcher that is further in. */
void jm_rank_sum_merge(struct jm_rank_sum *into, const struct jm_rank_sum *from);

struct jm_part_ranks {
    struct jm_rank_sum sum;
    struct jm_rank_total *each; /* If asked for. */
    size_t each_count;
};

enum jm_rank_detail {
    JM_RANKS_SUM,
    JM_RANKS_EACH,
    JM_RANKS_FUNCTIONS, /* Each, with its MPI functions. */
};

/* Finds the ranks of the innermost launcher in a part that lasted `seconds`. Each one's time sums
 * to at most that. Returns 0 or -ENOMEM; free `out` either way. */
int jm_part_ranks_find(const struct jm_profile *profile, enum jm_part_state state, const char *host,
                       double seconds, enum jm_rank_detail detail, struct jm_part_ranks *out);
void jm_part_ranks_free(struct jm_part_ranks *ranks);

#endif
