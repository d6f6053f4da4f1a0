/* One page of /metrics from sources that know nothing of each other. No I/O.
 *
 * Whatever they hold, each family stands once and no series twice, and no sample is renamed. Where
 * sources disagree about a name's type, its samples are untyped. Where they have the very same
 * series, the later gets the label jobmeter_duplicate. */
#ifndef JM_SINKS_EXPOSITION_H
#define JM_SINKS_EXPOSITION_H

#include "collect/push/gateway.h"

struct jm_exposed_set {
    struct jm_series_set series;
    const char *job_id; /* For the label jobid, or NULL. */
    bool untyped;       /* Its names do not follow Prometheus's rules for their types. */
};

struct jm_exposed {
    struct jm_gateway *gateway; /* Or NULL. It comes before the sets. */
    const struct jm_exposed_set *sets;
    size_t set_count;
};

/* Appends the page, and returns the number of series that it left out since their keys are none
 * that Prometheus would take; or -ENOMEM. */
int jm_exposition_write(struct jm_exposed from, enum jm_wire_format format, struct jm_buffer *out);

#endif
