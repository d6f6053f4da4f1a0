/* From live series to samples, in two steps that may run on different threads. */
#ifndef JM_METRICS_TRACE_CAPTURE_H
#define JM_METRICS_TRACE_CAPTURE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "metrics/series.h"
#include "metrics/trace.h"

/* Appends the sets' present values to `batch`, for jm_trace_writer_append(). No I/O and no state,
 * so the sampling thread can do this while another thread writes. */
void jm_trace_capture(struct jm_buffer *batch, double time, const struct jm_series_set *const *sets,
                      size_t set_count);

/* For a sampler that chose to wait `seconds` since its last capture, so that they are no gap. */
void jm_trace_capture_span(struct jm_buffer *batch, double time, double seconds,
                           const struct jm_series_set *set);

/* Remembers one capture, to tell what happened up to the next. All zeroes is a new one. */
struct jm_trace_sampler {
    struct jm_trace_sample sample; /* The latest. */
    bool started;
    bool mends_falls; /* A counter that starts below its recalled total goes on from there. */
    struct jm_trace_memory *memories; /* By column. */
    size_t memory_count;
    uint32_t first_column;
};

void jm_trace_sampler_free(struct jm_trace_sampler *sampler);

/* Tells of a sample that an earlier sampler made, so that its extremes are not taken for new ones.
 * 0 or -ENOMEM. */
int jm_trace_sampler_recall(struct jm_trace_sampler *sampler, const struct jm_trace_sample *sample);

/* Turns the capture at `*batch` into `sampler->sample`, and moves past it. Returns 0, -ENOMEM, or
 * -EINVAL if no whole capture is there. */
int jm_trace_sampler_next(struct jm_trace_sampler *sampler, struct jm_trace_columns *columns,
                          const char **batch, const char *end);

#endif
