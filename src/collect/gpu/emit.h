/* Writes one GPU's series, which share a prefix and some labels. */
#ifndef JM_COLLECT_GPU_EMIT_H
#define JM_COLLECT_GPU_EMIT_H

#include "formats/prometheus.h"
#include "metrics/series.h"

#define JM_GPU_LABELS_MAX 20

/* Set the first three members, and free it afterwards. */
struct jm_gpu_emitter {
    struct jm_series_set *into;
    const char *prefix;
    double time;
    struct jm_label labels[JM_GPU_LABELS_MAX]; /* Sorted by name. */
    size_t label_count;
    struct jm_buffer rendered, key; /* The labels in their braces, unless that is empty; scratch. */
    bool failed;
};

/* Returns 0 or -ENOMEM. */
int jm_gpu_emitter_finish(struct jm_gpu_emitter *emitter);

/* Sets a label for the series that follow. NULL and "" take it away. The text must stay in place.
 */
void jm_gpu_label(struct jm_gpu_emitter *emitter, const char *name, const char *value);

/* Adds to a counter, or observes a gauge. NAN does nothing. */
void jm_gpu_count(struct jm_gpu_emitter *emitter, const char *name, const char *help,
                  double amount);
void jm_gpu_observe(struct jm_gpu_emitter *emitter, const char *name, const char *help,
                    double value);

/* Adds `seconds` to throttled_seconds_total{reason} for each reason in the mask; with `all`, 0 to
 * the others. */
void jm_gpu_count_throttles(struct jm_gpu_emitter *emitter, int mask, double seconds, bool all);

#endif
