/* Disjoint stretches of time with a running total, so that any window costs two bisections. */
#ifndef JM_ANALYSIS_LEDGER_TIMELINE_H
#define JM_ANALYSIS_LEDGER_TIMELINE_H

#include <stddef.h>

/* All zeroes is empty. */
struct jm_timeline {
    struct jm_stretch {
        double start;
        double total_seconds; /* Up to its end. */
    } * items;
    size_t count;
};

/* Starts must not fall. What overlaps the stretch before is counted once. Returns 0 or -ENOMEM. */
int jm_timeline_append(struct jm_timeline *timeline, double start, double end);

/* Forgets the stretches that start at `time` or later. */
void jm_timeline_rewind(struct jm_timeline *timeline, double time);

double jm_timeline_seconds(const struct jm_timeline *timeline, double from, double to);

#endif
