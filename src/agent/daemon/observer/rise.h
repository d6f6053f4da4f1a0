/* A part's totals only rise, and each rise is added to the sum of all jobs. So that sum never
 * falls, and a reading that is stale, partial or made twice changes nothing. */
#ifndef JM_AGENT_DAEMON_OBSERVER_RISE_H
#define JM_AGENT_DAEMON_OBSERVER_RISE_H

#include "agent/daemon/observer/followed.h"

enum jm_rise_kind {
    JM_RISE_NEW,
    JM_RISE_COUNTED, /* The sum of all jobs has had it before. */
};

/* Trusts nothing in `reading`, and leaves out what is past the user's limits. */
void jm_rise_series(struct jm_followed *part, const struct jm_series_set *reading,
                    enum jm_rise_kind kind);
void jm_rise_usage(struct jm_followed *part, const struct jm_usage *reading,
                   enum jm_rise_kind kind);

/* Charges the user for a series that the part holds outside its tally. Returns its bytes, or 0 if
 * it is unsound or past the limits. */
double jm_rise_charge(struct jm_followed *part, const struct jm_series *series);

/* Merges those of `from`'s series and buckets that the part has taken in. */
void jm_merge_admitted(const struct jm_followed *part, struct jm_series_set *into,
                       const struct jm_series_set *from);

#endif
