/* A multiset of durations whose median and robust mean cost the same however many it holds.
 * Durations within one part in 65,536 of each other share a bin, and stand for their mean. */
#ifndef JM_ANALYSIS_LEDGER_DURATIONS_H
#define JM_ANALYSIS_LEDGER_DURATIONS_H

#include <stddef.h>
#include <stdint.h>

/* All zeroes is empty. Release `nodes` with free(). */
struct jm_durations {
    struct jm_duration_node *nodes;
    size_t node_count;
    uint64_t count;
};

/* A duration in 32 bits, never 0: to the microsecond up to 35 minutes, then to the millisecond up
 * to 24 days. */
uint32_t jm_duration_pack(double seconds);

int jm_durations_add(struct jm_durations *set, uint32_t packed);
void jm_durations_remove(struct jm_durations *set, uint32_t packed);

/* The mean of those no longer than the median plus three median absolute deviations, or NAN. */
double jm_durations_typical_seconds(const struct jm_durations *set);

#endif
