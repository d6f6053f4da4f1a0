/* A metric as the single samples that stand for it in the text forms. */
#ifndef JM_FORMATS_PROMETHEUS_SAMPLES_H
#define JM_FORMATS_PROMETHEUS_SAMPLES_H

#include "formats/prometheus.h"

struct jm_flat_sample {
    const char *suffix;    /* Of the family's name; may be "". */
    struct jm_label bound; /* `le` or `quantile`, or no name. It lasts for the call. */
    double value;
};

/* A negative return ends the visit with that code. */
int jm_metric_each_sample(enum jm_metric_type type, const struct jm_metric *metric,
                          int (*visit)(void *context, struct jm_flat_sample sample), void *context);

#endif
