/* What a job's own processes counted, summed from their segments. */
#ifndef JM_METRICS_TALLY_H
#define JM_METRICS_TALLY_H

#include <stddef.h>

#include "job/place.h"
#include "metrics/series.h"
#include "segment/calls_reader.h"

/* Summed over the processes that held one place. */
struct jm_rank_mpi {
    struct jm_place place;
    struct jm_call_time time;
    struct jm_call *calls;
    size_t call_count;
    char last_call[JM_CALL_NAME_SIZE];
};

/* All zeroes is empty. */
struct jm_tally {
    /* The user's series, and jobmeter_mpi_{calls,seconds,bytes}_total by function. */
    struct jm_series_set series;
    struct jm_rank_mpi *ranks;
    size_t rank_count;
};

void jm_tally_free(struct jm_tally *tally);

/* Finds the rank or adds it, which may move the others. NULL without memory. */
struct jm_rank_mpi *jm_tally_rank(struct jm_tally *tally, struct jm_place place);

/* Each returns 0 or -ENOMEM. */
int jm_rank_mpi_add_call(struct jm_rank_mpi *rank, const struct jm_call *call);
int jm_rank_mpi_merge(struct jm_rank_mpi *into, const struct jm_rank_mpi *from);
int jm_tally_merge(struct jm_tally *into, const struct jm_tally *from);

#endif
