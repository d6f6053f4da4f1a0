/* Which buckets a log cannot speak for. */
#ifndef JM_ANALYSIS_UNKNOWN_BADPUT_H
#define JM_ANALYSIS_UNKNOWN_BADPUT_H

#include "analysis/ledger.h"
#include "formats/training_log.h"

/* The bucket's name in reports and labels: "wasted_progress". */
const char *jm_badput_key(enum jm_badput bucket);

/* Whether the bucket is empty only because the log's format has no way to show it. */
bool jm_badput_is_unknown(const struct jm_goodput *goodput, const struct jm_log_facts *facts,
                          enum jm_badput bucket);

#endif
