#include "collect/tracker.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

struct jm_tracker {
    struct jm_steady_clock clock;
};

int jm_tracker_create(struct jm_roots roots, struct jm_steady_clock clock,
                      struct jm_tracker_hooks hooks, struct jm_tracker **out)
{
    (void)roots;
    (void)hooks;
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    (*out)->clock = clock;
    return 0;
}

void jm_tracker_destroy(struct jm_tracker *tracker)
{
    free(tracker);
}

int jm_tracker_sample(struct jm_tracker *tracker, int64_t now_ns,
                      const struct jm_sighting *sightings, size_t sighting_count,
                      struct jm_profile *profile)
{
    (void)sightings;
    (void)sighting_count;
    struct jm_usage total = jm_usage_unknown();
    for (size_t i = 0; i < profile->run_count; i++) {
        struct jm_run *run = &profile->runs[i];
        run->usage = run->reaped;
        if (run->nested)
            continue;
        struct jm_rank *rank = jm_profile_rank(profile, run->place);
        if (!rank)
            return -ENOMEM;
        jm_usage_add(&total, &run->usage);
        rank->usage = run->usage;
        rank->start_time = run->start_time;
        rank->end_time = fmin(run->end_time, jm_steady_seconds(tracker->clock, now_ns));
        rank->peak_rss_bytes = run->reaped_peak_rss_bytes;
        rank->activity.alive = rank->end_time - rank->start_time;
        double cpu = fmax(0, run->usage.user_seconds + run->usage.system_seconds);
        rank->activity.running = fmin(rank->activity.alive, cpu);
        rank->alone = rank->activity;
        profile->peak_rss_bytes = fmax(profile->peak_rss_bytes, rank->peak_rss_bytes);
    }
    jm_usage_raise(&profile->usage, &total);
    return 0;
}

double jm_tracker_rss_bytes(const struct jm_tracker *tracker)
{
    (void)tracker;
    return NAN;
}

int64_t jm_tracker_next_probe_ns(const struct jm_tracker *tracker)
{
    (void)tracker;
    return INT64_MAX;
}

void jm_tracker_probe(struct jm_tracker *tracker, int64_t now_ns)
{
    (void)tracker;
    (void)now_ns;
}
