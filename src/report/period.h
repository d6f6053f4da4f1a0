/* A period as one JSON value, the same from the command and from the daemon. */
#ifndef JM_REPORT_PERIOD_H
#define JM_REPORT_PERIOD_H

#include "formats/json.h"
#include "metrics/signal.h"
#include "store/trace_read.h"

/* Only the latest are listed. */
#define JM_PERIOD_MAX_PHASES 2000

/* `metric` may be "". Release `out` with json_object_put(). */
int jm_period_of_signal(const struct jm_signal *signal, const char *metric,
                        struct json_object **out, struct jm_error *err);

/* Reads the archive, so it may block. Without a metric, it takes the first of the job's I/O series
 * that is periodic. -ENOENT if there is no such job or series. */
int jm_period_of_job(const struct jm_trace_source *source, const char *metric,
                     struct json_object **out, struct jm_error *err);

/* `now` is in Unix seconds. */
void jm_period_text(struct json_object *value, double now, struct jm_buffer *out);

#endif
