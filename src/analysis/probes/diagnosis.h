/* Why a probe is slow or failing. No I/O.
 *
 * Something is blamed only if the service depends on it, and it is not as it was while the probe
 * was well. So a GPU that was always busy, or that the service does not use, is never a cause. */
#ifndef JM_ANALYSIS_PROBES_DIAGNOSIS_H
#define JM_ANALYSIS_PROBES_DIAGNOSIS_H

#include "analysis/probes/looks.h"

#define JM_PROBE_PLACES_MAX 32

/* A service, or a whole host, behind a probe. */
struct jm_probe_place {
    const char *host;
    int port;   /* 0 for the whole host. */
    int caller; /* The index of an earlier place that calls it, or -1. */
    const struct jm_looks *looks;
    bool down;          /* The tree has lost its host. */
    const char *unseen; /* Why its host cannot be looked at, or NULL. */
    bool cleared;       /* It is checked too, does a good part of the work, and is well. */
    const char *remark; /* How its own check goes, or NULL. */
};

/* What an error or a reply says has run out. CUDA's own message is just "out of memory". */
enum jm_shortage {
    JM_SHORT_OF_NOTHING,
    JM_SHORT_OF_MEMORY,
    JM_SHORT_OF_GPU_MEMORY,
};
enum jm_shortage jm_shortage_in(const char *text);

struct jm_probe_case {
    const char *symptom; /* A sentence without its full stop. */
    bool failing;
    bool timed_out; /* Its failures are for want of time. */
    enum jm_shortage shortage;
    double delay_seconds; /* By how much a check now passes the baseline. */
    double interval_seconds;
    double lost_seconds, start_time;
    const struct jm_probe_place *places;
    size_t place_count;
};

/* An object with the arrays `findings`, `chain` and `unchecked`. NULL without memory. */
struct json_object *jm_probe_diagnose(const struct jm_probe_case *problem);

/* Whether two arrays of findings blame the same causes, places and processes. */
bool jm_probe_same_blame(struct json_object *findings, struct json_object *others);

/* Whether the service waits for a CPU so much more than it did that it is worth asking who has it.
 */
bool jm_service_is_starved(const struct jm_looks *looks, int port);

#endif
