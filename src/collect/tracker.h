/* Follows the processes below each of a profile's runs, and fills in what they used and how they
 * spent their time. One thread at a time. */
#ifndef JM_COLLECT_TRACKER_H
#define JM_COLLECT_TRACKER_H

#include <stddef.h>
#include <stdint.h>

#include "analysis/pulse.h"
#include "base/clock.h"
#include "collect/roots.h"
#include "collect/sighting.h"
#include "metrics/profile.h"

/* A supervisor's children by these names are jobmeter's own, and no part of the job. */
#define JM_WITNESS_NAME "jm-witness"
#define JM_RECORDER_NAME "jm-recorder"

struct jm_tracker_hooks {
    /* A process was found, or has started another program. May be NULL. */
    void (*program)(void *context, int32_t pid, const char *name, struct jm_place place);
    void *context;
};

struct jm_tracker;

/* Returns 0 or -ENOMEM. */
int jm_tracker_create(struct jm_roots roots, struct jm_steady_clock clock,
                      struct jm_tracker_hooks hooks, struct jm_tracker **out);
void jm_tracker_destroy(struct jm_tracker *tracker);

/* Updates the profile's usage, peak memory, ranks, I/O method and gaps, and each run's usage.
 * Totals never fall, and are exact once every run has ended. The profile may have been filled by an
 * earlier tracker, up to its `beat_time`: nothing is counted twice. The caller sets `beat_time`
 * afterwards. */
int jm_tracker_sample(struct jm_tracker *tracker, int64_t now_ns,
                      const struct jm_sighting *sightings, size_t sighting_count,
                      struct jm_profile *profile);

/* Refills an array of base/array.h with the processes at the last sample. 0 or -ENOMEM. */
int jm_tracker_pids(const struct jm_tracker *tracker, int32_t **pids, size_t *count);
/* The same, with only those that were among the busier since the sample before. */
int jm_tracker_busy_pids(const struct jm_tracker *tracker, int32_t **pids, size_t *count);

/* What each place's processes did at the last sample. `is_stalled` is worth a closer look. */
void jm_tracker_glance(struct jm_tracker *tracker, bool is_stalled, int32_t pacer_pid,
                       struct jm_glance *glance);

/* Light work between samples: while processes seem to wait for storage, their states are looked at
 * more often. Call jm_tracker_probe() at jm_tracker_next_probe_ns(), which is INT64_MAX for never.
 */
int64_t jm_tracker_next_probe_ns(const struct jm_tracker *tracker);
void jm_tracker_probe(struct jm_tracker *tracker, int64_t now_ns);

#endif
