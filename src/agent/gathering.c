#include "agent/gathering.h"

#include <math.h>
#include <string.h>

static bool left_mpi_open(const struct jm_profile *part, struct jm_place place)
{
    for (size_t i = 0; i < part->tally.rank_count; i++)
        if (jm_place_equal(part->tally.ranks[i].place, place))
            return strcmp(part->tally.ranks[i].last_call, "MPI_Finalize") != 0;
    return false;
}

void jm_roll_call_add(struct jm_roll_call *call, const struct jm_profile *part,
                      enum jm_part_state state)
{
    for (size_t i = 0; i < part->run_count; i++) {
        const struct jm_run *run = &part->runs[i];
        call->runs += !run->nested;
        call->going += run->end == JM_RUN_GOING && state == JM_PART_RUNNING;
        call->failed |= !run->nested && (run->end == JM_RUN_LOST || run->status != 0);
        bool may_speak = run->place.rank == 0 ? run->end != JM_RUN_GOING
                                              : run->status != 0 && left_mpi_open(part, run->place);
        if (may_speak && (!call->has_speaker || run->place.rank < call->speaker)) {
            call->has_speaker = true;
            call->speaker = run->place.rank;
        }
    }
}

bool jm_gathering_is_over(struct jm_gathering *gathering, struct jm_roll_call call, double now)
{
    /* Those seen at the first look may have come long ago. */
    if (gathering->seen_runs && call.runs > gathering->seen_runs)
        gathering->arrival_time = now;
    gathering->seen_runs = call.runs;
    if (call.failed && isnan(gathering->failure_time))
        gathering->failure_time = now;
    if (now - gathering->failure_time >= JM_AFTER_FAILURE_SECONDS)
        return true;
    return call.going == 0 && (call.runs >= gathering->expected_runs ||
                               now - gathering->arrival_time >= JM_ARRIVAL_SECONDS);
}
