#include "analysis/unknown_badput.h"

const char *jm_badput_key(enum jm_badput bucket)
{
    static const char *const keys[] = {
#define X(upper, lower) #lower,
        JM_BADPUT_BUCKETS(X)
#undef X
    };
    return keys[bucket];
}

bool jm_badput_is_unknown(const struct jm_goodput *goodput, const struct jm_log_facts *facts,
                          enum jm_badput bucket)
{
    /* The other buckets follow from the steps alone. */
    static const uint32_t needed_phases[JM_BADPUT_COUNT] = {
        [JM_BADPUT_ACCELERATOR_INITIALIZATION] = 1U << JM_PHASE_ACCELERATOR_INIT,
        [JM_BADPUT_TRAINING_PREP] = 1U << JM_PHASE_TRAINING_PREP,
        [JM_BADPUT_DATA_LOADING_SYNC] = 1U << JM_PHASE_DATA_LOADING,
        [JM_BADPUT_CHECKPOINT_SAVE] = 1U << JM_PHASE_CHECKPOINT_SAVE,
        [JM_BADPUT_CHECKPOINT_RESTORE] = 1U << JM_PHASE_CHECKPOINT_RESTORE,
        [JM_BADPUT_CUSTOM] = 1U << JM_PHASE_CUSTOM,
    };
    if (!facts->has_durations)
        return true;
    /* A reader sets undated attempts an instant apart, which is no measurement. */
    if (goodput->badput_seconds[bucket] > 1e-3)
        return false;
    if (bucket == JM_BADPUT_INFRASTRUCTURE_RECOVERY)
        return !facts->shows_downtime;
    return (needed_phases[bucket] & ~facts->shown_phases) != 0;
}
