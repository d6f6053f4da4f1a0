/* Reading a job's traces, merged over its parts. Any call may block. */
#ifndef JM_STORE_TRACE_READ_H
#define JM_STORE_TRACE_READ_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "metrics/series.h"
#include "metrics/trace_curve.h"

struct jm_trace_source {
    const char *state_dir;
    const char *job_id;
    /* Told of each file that is damaged, or had no room for some series. May be NULL. */
    void (*notice)(void *context, const char *path, const char *why);
    void *context;
};

/* Adds the job's traced series to `out`, as counters and gauges without values. -ENOENT if there is
 * no such job. */
int jm_trace_list(const struct jm_trace_source *source, struct jm_series_set *out,
                  struct jm_error *err);

/* `metric` is a series' key, or a name without labels for the sum of all that have it. Where
 * counters and gauges share it, the counters are read. -ENOENT if there is no such job or series.
 */
int jm_trace_read(const struct jm_trace_source *source, const char *metric,
                  struct jm_trace_curve *out, struct jm_error *err);

/* Reads `count` of them in one pass. One that is not there has no points. Free them in any case. */
int jm_trace_read_many(const struct jm_trace_source *source, const char *const *metrics,
                       size_t count, struct jm_trace_curve *out, struct jm_error *err);

#endif
