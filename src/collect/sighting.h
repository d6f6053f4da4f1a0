#ifndef JM_COLLECT_SIGHTING_H
#define JM_COLLECT_SIGHTING_H

#include <stdint.h>

#include "job/place.h"
#include "job/process.h"
#include "job/usage.h"

/* A process that made itself known through a segment. It may lie outside every run's tree, as ranks
 * under `run -- srun` do, and it may have lived and ended between two samples. */
struct jm_sighting {
    struct jm_process_id process;
    struct jm_place place; /* Overrules the environment, unless it is JM_LAUNCHER_NONE. */
    int64_t usage_ns;      /* When it wrote down the two below; 0 if it has not. CLOCK_MONOTONIC. */
    struct jm_usage usage; /* With its reaped children. */
    double peak_rss_bytes;
};

#endif
