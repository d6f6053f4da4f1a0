/* A ledger as series: the nine of Google's ML Goodput Measurement, under its names, units and
 * labels, and jobmeter's two counters. */
#ifndef JM_ANALYSIS_COMPAT_GOODPUT_SERIES_H
#define JM_ANALYSIS_COMPAT_GOODPUT_SERIES_H

#include "analysis/ledger.h"
#include "formats/training_log.h"
#include "metrics/series.h"

struct jm_goodput_export {
    double now; /* As in struct jm_ledger_query. */
    struct jm_log_facts facts;
    const char *accelerator_type; /* NULL for "UNKNOWN", as Google has it. */
    const double *window_seconds; /* NULL for 1 hour, and 1, 3 and 5 days. */
    size_t window_count;
    double ideal_step_seconds; /* 0 to estimate it. */
    bool slices;               /* Also Google's two series of slice efficiency. */
};

/* Adds the series to `set`. What is unknown is left out, and a series that is already there, such
 * as a user's own `performance`, stays as it is. Returns 0, -ENOMEM, or -ENODATA for an empty
 * ledger. */
int jm_goodput_series(struct jm_ledger *ledger, const struct jm_goodput_export *options,
                      struct jm_series_set *set);

/* Whether the key is that of one of the eight gauges that have labels. */
bool jm_is_labelled_goodput_gauge(const char *key);

#define JM_SERIES_IDEAL_STEP "performance"

#endif
