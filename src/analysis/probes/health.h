/* Whether a probe is well, slow or failing, against a baseline that it learns. No I/O. Times are
 * seconds on one clock that does not step. */
#ifndef JM_ANALYSIS_PROBES_HEALTH_H
#define JM_ANALYSIS_PROBES_HEALTH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JM_PROBE_LEARNING_CHECKS 8
#define JM_PROBE_BASELINE_CHECKS 64

enum jm_probe_state {
    JM_PROBE_OK,
    JM_PROBE_SLOW,
    JM_PROBE_FAILING,
};

struct jm_probe_health {
    double limit_seconds;   /* The caller's: a fixed threshold, or NAN to learn one. */
    double relearn_seconds; /* The caller's: slowness that lasts so long is the new baseline. */

    enum jm_probe_state state;
    double baseline_seconds;  /* The median of good checks; NAN while it learns. */
    double threshold_seconds; /* Longer is slow; NAN while it learns. */
    double trouble_time;      /* The start of the first of the present bad checks, or NAN. */
    double slow_seconds;      /* A typical one of the latest slow checks. */
    double delay_seconds;     /* By how much the present slow checks passed the baseline, in all. */
    bool relearnt;            /* The last check ended slowness by taking it for normal. */

    uint32_t failed, slow; /* A bit for each check, the latest lowest. */
    double kept[JM_PROBE_BASELINE_CHECKS], kept_time;
    size_t kept_count;
    double slow_checks[5];
    size_t slow_count;
};

void jm_probe_health_init(struct jm_probe_health *health);

/* Takes up a state that an earlier daemon left. Either duration may be NAN. */
void jm_probe_health_resume(struct jm_probe_health *health, enum jm_probe_state state, double since,
                            double baseline_seconds, double threshold_seconds);

/* Takes a check that began at `time`. Returns whether it was good: neither failed nor slow. */
bool jm_probe_health_take(struct jm_probe_health *health, double time, double seconds, bool failed);

/* "learning", "ok", "slow" or "failing". */
const char *jm_probe_health_name(const struct jm_probe_health *health);

/* Of the numbers that are not NAN, the lower of the middle two; NAN without any. At most 64. */
double jm_low_median(const double *values, size_t count);

#endif
