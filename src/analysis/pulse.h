/* Keeps a profile's `progress` up to date, from one sample to the next. */
#ifndef JM_ANALYSIS_PULSE_H
#define JM_ANALYSIS_PULSE_H

#include "metrics/profile.h"

/* What a sample shows that the profile does not hold. */
struct jm_glance {
    uint64_t event_mark; /* Changes whenever an event is logged. */
    size_t new_steps;
    bool loses_events; /* Some were dropped, as when the archive hangs for long. */
    bool is_paused;
    bool pacer_lives; /* The memory's `pacer_pid`. */
    /* One for each place that has a living process: stopped, in storage, on a lock or asleep. */
    struct jm_stance *places;
    size_t place_count;
};

/* All zeroes at first. */
struct jm_pulse_memory {
    struct jm_rank_marks *ranks; /* As the profile's. */
    size_t rank_count;
    uint64_t event_mark, metric_mark;
    double mpi_calls, gpu_seconds;
    size_t steps, metric_beats, living;
    int gpu_busy_glances; /* For which the GPUs still count as busy. */
    int32_t pacer_pid;    /* A process that makes the steps or changes the metrics; 0 if unknown. */
    bool has_marks;
    struct jm_pulse next;
};

void jm_pulse_memory_free(struct jm_pulse_memory *memory);

/* Call it about once a second, after the profile's totals and `beat_time` are set. */
void jm_pulse_take(struct jm_pulse_memory *memory, const struct jm_glance *glance,
                   struct jm_profile *profile);

/* Makes the latest pulse the worst if it is, since what follows will hide what the ranks did. */
void jm_pulse_keep(struct jm_progress *progress);

#endif
