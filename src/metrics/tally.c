#include "metrics/tally.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

void jm_tally_free(struct jm_tally *tally)
{
    jm_series_set_free(&tally->series);
    for (size_t i = 0; i < tally->rank_count; i++)
        free(tally->ranks[i].calls);
    free(tally->ranks);
    *tally = (struct jm_tally){0};
}

struct jm_rank_mpi *jm_tally_rank(struct jm_tally *tally, struct jm_place place)
{
    struct jm_rank_mpi *rank = NULL;
    for (size_t i = 0; i < tally->rank_count && !rank; i++)
        if (jm_place_equal(tally->ranks[i].place, place))
            rank = &tally->ranks[i];
    if (!rank)
        rank = JM_ARRAY_PUSH(tally->ranks, tally->rank_count);
    if (rank && place.size >= rank->place.size)
        rank->place = place;
    return rank;
}

int jm_rank_mpi_add_call(struct jm_rank_mpi *rank, const struct jm_call *call)
{
    for (size_t i = 0; i < rank->call_count; i++) {
        struct jm_call *known = &rank->calls[i];
        if (strcmp(known->name, call->name) == 0) {
            known->calls += call->calls;
            known->seconds += call->seconds;
            known->bytes = jm_add_known(known->bytes, call->bytes);
            return 0;
        }
    }
    struct jm_call *added = JM_ARRAY_PUSH(rank->calls, rank->call_count);
    if (!added)
        return -ENOMEM;
    *added = *call;
    return 0;
}

int jm_rank_mpi_merge(struct jm_rank_mpi *into, const struct jm_rank_mpi *from)
{
    into->time.mpi_seconds += from->time.mpi_seconds;
    into->time.mpi_cpu_seconds += from->time.mpi_cpu_seconds;
    into->time.file_seconds += from->time.file_seconds;
    into->time.file_cpu_seconds += from->time.file_cpu_seconds;
    if (from->last_call[0])
        memcpy(into->last_call, from->last_call, sizeof into->last_call);
    for (size_t i = 0; i < from->call_count; i++)
        if (jm_rank_mpi_add_call(into, &from->calls[i]) < 0)
            return -ENOMEM;
    return 0;
}

int jm_tally_merge(struct jm_tally *into, const struct jm_tally *from)
{
    for (size_t i = 0; i < from->rank_count; i++) {
        struct jm_rank_mpi *rank = jm_tally_rank(into, from->ranks[i].place);
        if (!rank || jm_rank_mpi_merge(rank, &from->ranks[i]) < 0)
            return -ENOMEM;
    }
    return jm_series_set_merge(&into->series, &from->series);
}
